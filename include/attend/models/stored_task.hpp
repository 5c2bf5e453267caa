// The task that a checkpoint was saved for. Its tensors do not say: a tagger's head has the same name and
// shape as a classifier's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "attend/io/json.hpp"

namespace attend::inline ATTEND_ISA {

enum class StoredHead : std::uint8_t {
  unknown,      ///< a bare model, or a class of the user's own
  pretraining,  ///< a model that was trained from it may have kept this name
  language_model,
  classifier,
  other
};

class StoredTask {
 public:
  /// Of several `architectures`, the first that is known counts.
  explicit StoredTask(const Config& config) : file_(config.name()) {
    for (const std::string& name : config.list<std::string>("architectures")) {
      for (const Kind& kind : kinds) {
        if (name.find(kind.part) == name.npos) continue;
        architecture_ = name;
        kind_ = kind;
        return;
      }
    }
  }

  StoredHead head() const { return kind_.head; }

  void require_classifier() const {
    if (head() == StoredHead::other) refuse_to_classify();
  }

  [[noreturn]] void refuse_to_classify() const {
    throw FileError(stated(),
                    ", with no trained head to classify texts. `attend embed` and `attend explain` ",
                    "can run its encoder, and `attend train` can give it such a head");
  }

  void require_generator() const {
    if (head() == StoredHead::classifier || head() == StoredHead::other)
      throw FileError(stated(), ", which attend cannot run; use a checkpoint that generates text");
  }

 private:
  struct Kind {
    std::string_view part;  ///< of the name of a class in Transformers
    StoredHead head;
    const char* purpose;
  };

  static constexpr Kind kinds[] = {
      {"SequenceClassification", StoredHead::classifier, "classifying texts"},
      {"TokenClassification", StoredHead::other, "tagging tokens"},
      {"QuestionAnswering", StoredHead::other, "answering questions"},
      {"MultipleChoice", StoredHead::other, "choosing among answers"},
      {"NextSentencePrediction", StoredHead::other, "predicting the next sentence"},
      {"MaskedLM", StoredHead::pretraining, "filling in masked words"},
      {"PreTraining", StoredHead::pretraining, "pretraining"},
      {"CausalLM", StoredHead::language_model, "continuing texts"}};

  std::string stated() const {
    return concat(file_, ": \"architectures\" is ", excerpt(architecture_), ", a model for ", kind_.purpose);
  }

  std::string file_, architecture_;
  Kind kind_{"", StoredHead::unknown, ""};
};

}  // namespace attend::inline ATTEND_ISA
