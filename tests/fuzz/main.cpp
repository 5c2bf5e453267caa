// libFuzzer's entry points. ATTEND_FUZZ names the target. In the working directory, the program fills seeds/
// and reads words.dict.
#include <cstdint>
#include <fstream>
#include <random>

#include "attend/io/json.hpp"
#include "fuzz/target.hpp"

namespace attend::fuzz {
namespace {

const Target* target = nullptr;
std::vector<std::string> words;

/// Changes one value of a document, which stays valid JSON, as changes to its bytes seldom leave it.
class JsonMutator {
 public:
  explicit JsonMutator(unsigned seed) : random_(seed) {}

  /// Returns false if the chosen file is not JSON.
  bool mutate(Bundle& bundle) {
    auto& [name, contents] = *std::next(bundle.begin(), below(bundle.size()));
    const std::size_t size = name.ends_with(".safetensors") ? contents.find('\n') : contents.size();
    Json json;
    try {
      json = JsonReader(name).parse(contents.substr(0, size), contents.starts_with('[') ? array : object);
    } catch (const FileError&) {
      return false;
    }
    const Json value = below(3) == 0 ? somewhere_in(json) : new_value();
    Json& place = somewhere_in(json);
    if (place.is_structured() && !place.empty() && below(4) == 0) {
      place.erase(std::next(place.begin(), below(place.size())));
    } else if (place.is_structured() && !place.empty() && below(4) == 0) {
      std::next(place.begin(), below(place.size()))->swap(*std::next(place.begin(), below(place.size())));
    } else if (place.is_object() && (&place == &json || below(4) > 0)) {
      place[word()] = value;
    } else if (place.is_array() && below(2) == 0) {
      place.push_back(value);
    } else {
      place = value;
    }
    contents.replace(0, size, json.dump());
    return true;
  }

 private:
  static constexpr Json::value_t array = Json::value_t::array, object = Json::value_t::object;

  std::ptrdiff_t below(std::size_t count) { return static_cast<std::ptrdiff_t>(random_() % count); }
  const std::string& word() { return words[below(words.size())]; }

  Json& somewhere_in(Json& json) {
    if (!json.is_structured() || json.empty() || below(5) == 0) return json;
    return somewhere_in(*std::next(json.begin(), below(json.size())));
  }

  Json new_value() {
    static const Json edges = parse_json(
        R"([null, true, false, 0, -1, 0.5, 1e-320, 1e300, -1e300, 4194302, 16777216, 2147483648, 4294967296,
            9223372036854775807, 18446744073709551615, "", " ", "\u0000", "\u0301", "..", [], {}])",
        "edges", array);
    if (below(2) == 0) return edges[below(edges.size())];
    return below(2) == 0 ? Json(word()) : Json(below(70));
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace attend::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

int LLVMFuzzerInitialize(int*, char***) {
  using namespace attend::fuzz;
  const std::map<std::string, const Target*> targets{
      {"safetensors", &safetensors}, {"config", &config},     {"checkpoint", &checkpoint},
      {"tokenizer", &tokenizer},     {"charsmap", &charsmap}, {"text", &attend::fuzz::text}};
  const char* name = std::getenv("ATTEND_FUZZ");
  require(name != nullptr && targets.contains(name), "ATTEND_FUZZ names a target");
  target = targets.at(name);

  std::filesystem::create_directory("seeds");
  int number = 0;
  for (const std::string& seed : target->seeds()) std::ofstream(attend::concat("seeds/", number++)) << seed;
  std::ifstream dictionary("words.dict");
  for (std::string line; std::getline(dictionary, line);) words.push_back(line.substr(1, line.size() - 2));
  require(!words.empty(), "words.dict has words");
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    attend::fuzz::target->run({data, size});
  } catch (const attend::Error& error) {
    attend::fuzz::require(*error.what() != '\0', "an error has a message");
  }
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most, unsigned seed) {
  using namespace attend::fuzz;
  Bundle bundle = unpack({data, size});
  if (seed % 3 > 0 && !bundle.empty() && JsonMutator(seed).mutate(bundle)) {
    if (const std::string input = pack(bundle); input.size() <= most) return input.copy(data, most);
  }
  return LLVMFuzzerMutate(data, size, most);
}
}
// NOLINTEND(readability-identifier-naming)
