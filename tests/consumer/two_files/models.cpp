// With operations.cpp, a program whose two files both include every header. scripts/check-headers builds it.
// Usage: two_files FIXTURES
#include <attend/attend.hpp>
#include <iostream>

void check_operations(const std::filesystem::path& fixtures);

namespace {

void check_classifier(const std::filesystem::path& folder) {
  const auto classifier = attend::TextClassifier::load(folder);
  const auto expected = attend::Json::parse(attend::File::open(folder / "expected.json").bytes());
  for (const auto& answer : expected.at("cases")) {
    const std::string text = answer.at("text");
    const attend::Prediction prediction = classifier.classify(text);
    const bool close = std::abs(prediction.score - answer.at("score").get<float>()) < 1e-4F;
    if (!close || prediction.label != answer.at("label").get<std::string>()) {
      throw attend::Error(folder, " gives ", prediction.label, ' ', prediction.score, " for ", answer);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw attend::Error("usage: two_files FIXTURES");
  const std::filesystem::path fixtures = argv[1];
  for (const char* model : {"distilbert", "bert", "roberta"}) check_classifier(fixtures / "models" / model);
  check_operations(fixtures);
  const attend::BuildInfo build = attend::build_info();
  std::cout << build.compiler << ", Eigen " << build.eigen
            << ": two files link, and give PyTorch's answers\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
