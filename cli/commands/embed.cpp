#include "attend/tasks/text_embedder.hpp"
#include "commands/batches.hpp"
#include "results/npy.hpp"

namespace attend::cli {

void embed(const CommonOptions& options, const InputOptions& input, const EmbedOptions& prompt) {
  BatchJob job(input, options.output, true);
  const auto embedder = TextEmbedder::load(model_folder(options.model_name(), Task::embed), options.load);
  if (!embedder.config().stated)
    note(options.model + " has no modules.json, so an embedding is the mean of its tokens, not normalized");
  Cells names;
  if (job.form() != Form::npy) names.emplace_back("truncated");
  for (Index i = 0; i < embedder.dimensions(); ++i) names.push_back(concat("embedding_", i));
  job.add_columns(std::move(names));
  const auto line = [&](const Record& record, const Embedding& embedding) {
    if (job.form() == Form::npy) return npy_row(embedding.values);
    if (job.form() == Form::table) {
      Cells cells{boolean_cell(embedding.truncated)};
      for (const float value : embedding.values) cells.push_back(shortest(value));
      return job.row(record, cells);
    }
    if (job.form() == Form::json)
      return json_line(JsonObject().add("embedding", embedding.values).add("truncated", embedding.truncated),
                       record);
    constexpr std::size_t shown = 4;
    std::string values;
    for (const float value : std::span(embedding.values).first(std::min(shown, embedding.values.size())))
      values += concat(std::signbit(value) ? "" : " ", fixed(value, 4), ' ');
    return concat(values, "... (", embedding.values.size(), " values)  ",
                  line_end(record, embedding.truncated, embedder.max_length()));
  };
  std::size_t truncated = 0;
  job.run(encoder_batch_bytes(options), "embed", [&](const std::vector<Record>& batch) {
    refuse_pairs(job.reader(), batch, "embed");
    const std::vector<Embedding> embeddings = embedder.embed(texts_of(batch), prompt);
    truncated += std::ranges::count_if(embeddings, &Embedding::truncated);
    std::string output;
    for (std::size_t i = 0; i < batch.size(); ++i) output += line(batch[i], embeddings[i]);
    return output;
  });
  if (job.form() == Form::npy && truncated > 0)
    note(concat("texts cut to ", embedder.max_length(), " tokens: ", truncated));
}

}  // namespace attend::cli
