#include "attend/tasks/reranker.hpp"
#include "commands/batches.hpp"

namespace attend::cli {

void rerank(const CommonOptions& options, const InputOptions& input, const std::string& query) {
  BatchJob job(input, options.output);
  const auto reranker = Reranker::load(model_folder(options.model_name(), Task::rerank), options.load);
  job.add_columns({"index", "logit", "score", "truncated"});
  const auto line = [&](const Record& record, const Relevance& result) {
    if (job.form() == Form::table) {
      return job.row(record, {shortest(result.index), shortest(result.logit), shortest(result.score),
                              boolean_cell(result.truncated)});
    }
    if (job.form() == Form::people) {
      return concat(fixed(result.score, 4), "  [", result.index, "]  ",
                    line_end(record, result.truncated, reranker.classifier().max_length()));
    }
    JsonObject json;
    json.add("index", result.index).add("logit", result.logit).add("score", result.score);
    return json_line(json.add("truncated", result.truncated), record);
  };

  // Nothing can be printed before the last text is scored, so each text's line is kept in its place.
  std::vector<Relevance> results;
  std::vector<std::string> lines;
  const auto score = [&](const std::vector<Record>& batch) {
    refuse_pairs(job.reader(), batch, "rerank");
    for (Relevance result : reranker.score(query, texts_of(batch))) {
      const Record& record = batch[std::exchange(result.index, std::ssize(results))];
      results.push_back(result);
      lines.push_back(line(record, result));
    }
    return std::string();
  };
  const auto ranking = [&] {
    sort_by_relevance(results);
    std::string output;
    for (const Relevance& result : results) output += lines[result.index];
    return output;
  };
  job.run(encoder_batch_bytes(options), "rerank", score, {.held_back = ranking});
}

}  // namespace attend::cli
