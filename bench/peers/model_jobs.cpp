// Jobs that take text: they load the folder "model".
#include <string>

#include "attend/tasks/reranker.hpp"
#include "attend/tasks/text_embedder.hpp"
#include "attend/tasks/text_generator.hpp"
#include "attend/text.hpp"
#include "job.hpp"

namespace peers {
namespace {

using namespace attend;

/// Joins one member of every result.
template <class Result, class Values>
auto joined(Values Result::* member) {
  return [member](const std::vector<Result>& results) {
    std::vector<float> all;
    for (const Result& result : results)
      all.insert(all.end(), (result.*member).begin(), (result.*member).end());
    return all;
  };
}

/// The value that a table such as `precision_names` has for a name.
auto named(const auto& names, const std::string& name) {
  for (const auto& [known, value] : names) {
    if (known == name) return value;
  }
  throw Error("there is no precision or device ", name);
}

}  // namespace

std::optional<Job> model_job(const Config& settings, const std::shared_ptr<Executor>& executor) {
  if (!settings.has("model")) return std::nullopt;
  const ModelFiles files(settings.get<std::string>("model"));
  const LoadOptions options{
      .precision = named(precision_names, settings.get<std::string>("precision", "fp32")),
      .device = named(device_names, settings.get<std::string>("device")),
      .executor = executor,
      .recheck = settings.get("recheck", true)};
  const auto name = settings.get<std::string>("job");
  if (name == "tokenize") {
    const auto encode = [tokenizer = Tokenizer::load(files), executor](Texts texts) {
      return tokenizer.encode(texts, {}, *executor);
    };
    return make_job(encode, joined(&Encoding::ids));
  }
  if (name == "classify") {
    const auto classify = [classifier = TextClassifier::load(files, options)](Texts texts) {
      return classifier.classify(texts);
    };
    return make_job(classify, joined(&Prediction::logits));
  }
  if (name == "embed") {
    const auto embed = [embedder = TextEmbedder::load(files, options)](Texts texts) {
      return embedder.embed(texts);
    };
    return make_job(embed, joined(&Embedding::values));
  }
  if (name == "rerank") {
    const auto rerank = [reranker = Reranker::load(files, options),
                         query = settings.get<std::string>("query")](Texts texts) {
      return reranker.rerank(query, texts);
    };
    return make_job(rerank, [](const std::vector<Relevance>& results) {
      std::vector<float> logits(results.size());
      for (const Relevance& result : results) logits[result.index] = result.logit;
      return logits;
    });
  }
  if (name == "generate") {
    const auto generate = [generator = TextGenerator::load(files, options),
                           tokens = settings.size("max_tokens")](Texts texts) {
      return std::vector{generator.generate(texts.front(), {.max_tokens = tokens})};
    };
    return make_job(generate, joined(&Generation::ids));
  }
  return std::nullopt;
}

}  // namespace peers
