// Usage: sentiment MODEL_FOLDER TEXT...      (`attend info` prints the default model's folder)
#include <attend/attend.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw attend::Error("usage: sentiment MODEL_FOLDER TEXT...");
  const auto classifier = attend::TextClassifier::load(argv[1]);
  for (int i = 2; i < argc; ++i) {
    const attend::Prediction prediction = classifier.classify(argv[i]);
    std::cout << prediction.label << ' ' << prediction.score << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
