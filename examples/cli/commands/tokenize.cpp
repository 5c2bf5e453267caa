#include "attend/core/thread_pool.hpp"
#include "attend/text/tokenizer.hpp"
#include "commands/batches.hpp"
#include "hub/model_folder.hpp"

namespace attend::cli {

void tokenize(const CommonOptions& options, const InputOptions& input) {
  constexpr std::size_t batch_bytes = 1 << 20;
  Reader reader(input);
  const auto tokenizer = Tokenizer::load(model_folder(options.model, Parts::tokenizer));
  ThreadPool pool(options.load.threads);
  const auto line = [&](const Record& record, const Encoding& encoding) {
    if (options.json) return json_line(JsonObject().add("ids", encoding.ids), record);
    std::string text;
    for (const auto id : encoding.ids) {
      text += (text.empty() ? "" : " ") + printable(tokenizer.token(id)) + ':' + std::to_string(id);
    }
    return text + '\n';
  };
  for_each_batch(reader, batch_bytes, "tokenize", [&](const std::vector<Record>& batch) {
    const std::vector<Encoding> encodings = tokenizer.encode(texts_of(batch), {}, pool);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) output += line(batch[i], encodings[i]);
    return output;
  });
}

}  // namespace attend::cli
