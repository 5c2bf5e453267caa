#include <array>

#include "attend/runtime/thread_pool.hpp"
#include "attend/text/tokenizer.hpp"
#include "commands/batches.hpp"

namespace attend::cli {
namespace {

/// Each token's start and end in the code points of its own text.
std::vector<std::array<Index, 2>> code_point_offsets(const Record& record, const Encoding& encoding) {
  CodePointCounter in_first(record.text), in_second(second_text(record));
  std::vector<std::array<Index, 2>> offsets;
  for (Index i = 0; i < std::ssize(encoding.offsets); ++i) {
    const bool second = i >= encoding.second.start && i < encoding.second.end;
    const Span span = (second ? in_second : in_first)(encoding.offsets[i]);
    offsets.push_back({span.start, span.end});
  }
  return offsets;
}

}  // namespace

void tokenize(const CommonOptions& options, const InputOptions& input, bool with_offsets) {
  constexpr std::size_t batch_bytes = 1 << 20;
  BatchJob job(input, options.output);
  const auto tokenizer = Tokenizer::load(model_folder(options.model_name(), Task::tokenize));
  const auto pool = ThreadPool::at_most(options.load.threads);
  const auto add_line = [&](const Record& record, const Encoding& encoding, std::string& output) {
    const auto offsets = code_point_offsets(record, encoding);
    if (job.form() == Form::json) {
      JsonObject object;
      object.add("ids", encoding.ids);
      if (with_offsets) object.add("offsets", offsets).add("word_ids", encoding.word_ids);
      return void(output += json_line(object, record));
    }
    for (std::size_t i = 0; i < encoding.ids.size(); ++i) {
      const TokenId id = encoding.ids[i];
      output += (i > 0 ? " " : "") + printable(tokenizer.token(id)) + ':' + std::to_string(id);
      if (with_offsets) output += concat('@', offsets[i][0], '-', offsets[i][1]);
    }
    output += '\n';
  };
  job.run(batch_bytes, "tokenize", [&](const std::vector<Record>& batch) {
    const auto encode = [&](const auto& texts) {
      return tokenizer.encode(texts, {.offsets = with_offsets}, *pool);
    };
    const std::vector<Encoding> encodings = for_texts_and_pairs(batch, encode, encode);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) add_line(batch[i], encodings[i], output);
    return output;
  });
}

}  // namespace attend::cli
