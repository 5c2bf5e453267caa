// Usage: from_memory MODEL_FOLDER TEXT
// A model's files may come from an archive, a database or the program's own data. Here, from a folder.
#include <attend/tasks/text_classifier.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

int main(int argc, char** argv) try {
  if (argc != 3) throw attend::Error("usage: from_memory MODEL_FOLDER TEXT");
  std::map<std::string, std::string> bytes;  // they must outlive the classifier
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    if (entry.is_regular_file())
      bytes[entry.path().filename()] =
          (std::ostringstream() << std::ifstream(entry.path(), std::ios::binary).rdbuf()).str();
  }

  const auto files = attend::ModelFiles::from_memory({bytes.begin(), bytes.end()});
  const attend::Prediction prediction = attend::TextClassifier::load(files).classify(argv[2]);
  std::cout << prediction.label << ' ' << prediction.score << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
