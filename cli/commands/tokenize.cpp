#include "attend/runtime/thread_pool.hpp"
#include "attend/text/tokenizer.hpp"
#include "commands/batches.hpp"

namespace attend::cli {

void tokenize(const CommonOptions& options, const InputOptions& input) {
  constexpr std::size_t batch_bytes = 1 << 20;
  BatchJob job(input, options.output);
  const auto tokenizer = Tokenizer::load(model_folder(options.model_name(), Task::tokenize));
  const auto pool = ThreadPool::at_most(options.load.threads);
  const auto add_line = [&](const Record& record, const Encoding& encoding, std::string& output) {
    if (job.form() == Form::json)
      return void(output += json_line(JsonObject().add("ids", encoding.ids), record));
    const char* gap = "";
    for (const auto id : encoding.ids) {
      output += std::exchange(gap, " ") + printable(tokenizer.token(id)) + ':' + std::to_string(id);
    }
    output += '\n';
  };
  job.run(batch_bytes, "tokenize", [&](const std::vector<Record>& batch) {
    const auto encode = [&](const auto& texts) { return tokenizer.encode(texts, {}, *pool); };
    const std::vector<Encoding> encodings = for_texts_and_pairs(batch, encode, encode);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) add_line(batch[i], encodings[i], output);
    return output;
  });
}

}  // namespace attend::cli
