// Models whose file changes under them, or was damaged by a download that was cut.
#include <chrono>

#include "attend/tasks/text_generator.hpp"
#include "support/temp_dir.hpp"
#include "tasks/classifier_cases.hpp"
#include "tasks/editable_model.hpp"

namespace attend::testing {
namespace {

/// A fixture on disk, dated back so that a write shows on a file system with a coarse clock.
struct ModelOnDisk {
  explicit ModelOnDisk(const std::string& name) {
    copy(fixture("models/" + name), folder.path());
    last_write_time(weights, last_write_time(weights) - std::chrono::hours(1));
    bytes = File::open(weights).bytes();
  }

  /// A file of the same layout, with every other weight's sign flipped.
  std::string other_bytes() const {
    std::string other = bytes;
    for (std::size_t at = other.size() - 1; at > other.find("}}") + 16; at -= 8) other[at] ^= '\x80';
    return other;
  }

  TempDir folder;
  std::filesystem::path weights = folder.path() / "model.safetensors";
  std::string bytes;
};

TEST(ChangingFile, GivesTheOldAnswersOrAFileError) {
  for (const bool cut : {false, true}) {
    const ModelOnDisk model("distilbert");
    const auto classifier = TextClassifier::load(model.folder.path(), {.device = Device::cpu});
    const std::vector<float> before = classifier.classify("good").logits;
    model.folder.write("model.safetensors", cut ? "" : model.other_bytes());
    EXPECT_EQ(classifier.classify("good").logits, before);
    EXPECT_THROW(classifier.classify("bad"), FileError);
    classifier.trim_memory();
    EXPECT_THAT([&] { classifier.classify("good"); }, fails_with("model.safetensors has changed"));
  }
}

TEST(ChangingFile, StopsAGenerator) {
  const ModelOnDisk model("llama");
  const auto generator = TextGenerator::load(model.folder.path(), {.device = Device::cpu});
  resize_file(model.weights, 100);
  EXPECT_THROW(generator.generate("good"), FileError);
}

TEST(ChangingFile, StopsALoadThatIsUnderWay) {
  for (const bool cut : {false, true}) {
    const ModelOnDisk model("bert");
    StoredEncoder stored(model.folder.path());
    model.folder.write("model.safetensors", cut ? "" : model.other_bytes());
    EXPECT_THROW(EncoderModel::of_states(std::move(stored), States::mean, {}), FileError);
  }
}

TEST(ChangingFile, RenamingAnotherOverItChangesNothing) {
  const ModelOnDisk model("distilbert");
  const auto classifier = TextClassifier::load(model.folder.path());
  rename(model.folder.write("next", model.other_bytes()), model.weights);
  classifier.trim_memory();
  expect_cases(classifier, cases_of("distilbert"));
}

TEST(ChangingFile, TheSecondLookReadsTheFileThatWasOpened) {
  const Json cases = cases_of("distilbert");
  const auto logits = [&](const TextClassifier& one) { return logits_of(one.classify(texts_of(cases))); };
  for (const bool deleted : {false, true}) {
    const ModelOnDisk model("distilbert");
    const auto load = [&](bool recheck) {
      return TextClassifier::load(model.folder.path(), {.precision = Precision::int8, .recheck = recheck});
    };
    const auto expected = logits(load(true));
    EXPECT_EQ(expected != logits(load(false)), build_info().fast_int8);
    const auto classifier = load(true);
    if (deleted) {
      remove(model.weights);
    } else {
      rename(model.folder.write("next", model.other_bytes()), model.weights);
    }
    EXPECT_EQ(logits(classifier), expected);
  }
}

TEST(ChangingFile, ASecondLookThatFailedIsTriedAgain) {
  const ModelOnDisk model("distilbert");
  const StoredEncoder stored(model.folder.path());
  const auto narrow = EncoderModel::of_logits(stored, stored.head(), {.precision = Precision::int8});
  const SecondLook look(stored, stored.head(), false, nullptr);
  const auto date = last_write_time(model.weights);
  last_write_time(model.weights, date + std::chrono::minutes(1));
  EXPECT_THAT([&] { look.wide_model(narrow); }, fails_with("model.safetensors has changed"));
  last_write_time(model.weights, date);
  EXPECT_EQ(look.wide_model(narrow).options().precision, Precision::int16);
}

TEST(CutDownload, AZeroedTailIsRefused) {
  for (const char* name : {"distilbert", "bert", "roberta"}) {
    const ModelOnDisk model(name);
    for (const std::size_t percent : {1, 2, 5, 30, 80}) {
      const std::size_t lost = model.bytes.size() * percent / 100;
      model.folder.write("model.safetensors",
                         model.bytes.substr(0, model.bytes.size() - lost) + std::string(lost, '\0'));
      EXPECT_THAT([&] { TextClassifier::load(model.folder.path()); }, fails_with("is damaged", "zeros"))
          << name << ' ' << percent;
    }
  }
}

TEST(CutDownload, EveryZeroedPageIsRefused) {
  const ModelOnDisk model("distilbert");
  for (std::size_t page = 8192; page + 4096 < model.bytes.size(); page += 4096) {
    model.folder.write("model.safetensors", std::string(model.bytes).replace(page, 4096, 4096, '\0'));
    EXPECT_THAT([&] { TextClassifier::load(model.folder.path()); }, fails_with("is damaged", "zeros"))
        << page;
  }
}

TEST(CutDownload, ZeroTokenTypesAndBiasesAreNoDamage) {
  EditableModel model("bert");
  for (auto& [name, tensor] : model.tensors) {
    if (name.ends_with(".bias") || name.contains("token_type"))
      tensor.bytes.assign(tensor.bytes.size(), '\0');
  }
  EXPECT_NO_THROW(TextClassifier::load(model.files()).classify("good [PAD]"));
}

}  // namespace
}  // namespace attend::testing
