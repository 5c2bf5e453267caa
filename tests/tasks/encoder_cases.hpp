// The answers of tests/oracle/encoder_task_fixtures.py.
#pragma once

#include "attend/tasks/text_embedder.hpp"
#include "tasks/classifier_cases.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {

inline Json task_cases(const std::string& name) {
  return Json::parse(File::open(fixture("tasks/" + name + ".json")).bytes());
}

inline auto values_near(const Json& expected, float tolerance = tiny_model_tolerance) {
  return Pointwise(FloatNear(tolerance), expected.get<std::vector<float>>());
}

inline std::vector<float> all_values(const std::vector<Embedding>& embeddings) {
  std::vector<float> all;
  for (const Embedding& embedding : embeddings)
    all.insert(all.end(), embedding.values.begin(), embedding.values.end());
  return all;
}

/// A tiny model with the sentence-transformers files of one of the cases.
inline EditableModel sentence_model(const std::string& name) {
  const Json variant = task_cases("embeddings").at(name);
  EditableModel model(variant.at("model").get<std::string>());
  for (const auto& [file, content] : variant.at("files").items()) model.other_files[file] = content.dump();
  return model;
}

}  // namespace attend::testing
