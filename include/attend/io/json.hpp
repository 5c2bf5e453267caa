#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "attend/core/error.hpp"
#include "attend/io/model_files.hpp"

namespace attend {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 64;
inline constexpr std::size_t max_json_bytes = 100'000'000;

/// Parses a JSON object or array. `name` is the file that errors are reported against.
inline Json parse_json(std::string_view text, const std::string& name, Json::value_t expected) {
  if (text.size() > max_json_bytes) {
    throw FileError(name, " has ", text.size(), " bytes of JSON; the limit is ", max_json_bytes);
  }
  // Copying and printing a document recurse, so its depth is bounded before it is built.
  bool quoted = false;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (depth > max_json_depth) throw FileError(name, " nests JSON deeper than ", max_json_depth, " levels");
  }
  try {
    Json json = Json::parse(text);
    if (json.type() != expected)
      throw FileError(name, " holds a JSON ", json.type_name(), ", expected an ", Json(expected).type_name());
    return json;
  } catch (const Json::exception& error) {
    throw FileError(name, " is not valid JSON: ", error.what());
  }
}

inline Json parse_json_object(std::string_view text, const std::string& name) {
  return parse_json(text, name, Json::value_t::object);
}

/// A JSON object of settings, such as config.json. Errors name the file and the key. Null counts as absent.
class Config {
 public:
  Config(Json object, std::string name) : json_(std::move(object)), name_(std::move(name)) {}
  explicit Config(const File& file) : Config(parse_json_object(file.bytes(), file.name()), file.name()) {}

  const Json& json() const { return json_; }
  const std::string& name() const { return name_; }
  bool has(const std::string& key) const { return json_.contains(key) && !json_.at(key).is_null(); }

  template <class T>
  T get(const std::string& key) const {
    if (!has(key)) throw FileError(name_, " has no \"", key, "\"");
    try {
      return json_.at(key).get<T>();
    } catch (const Json::exception& error) {
      throw FileError(name_, ": \"", key, "\" has the wrong type: ", error.what());
    }
  }

  template <class T>
  T get(const std::string& key, T fallback) const {
    return has(key) ? get<T>(key) : std::move(fallback);
  }

  /// A count or a width.
  Index size(const std::string& key) const {
    constexpr Index most = Index{1} << 24;
    const Json value = get<Json>(key);
    if (!value.is_number_integer() || value < 1 || value > most) {
      throw FileError(name_, ": \"", key, "\" is ", value.dump(), ", expected a whole number from 1 to ",
                      most);
    }
    return value.get<Index>();
  }

  /// Refuses a setting that is given with another value than the one that is implemented.
  void require(const std::string& key, const Json& supported) const {
    if (get<Json>(key, supported) == supported) return;
    throw FileError(name_, ": \"", key, "\": ", get<Json>(key).dump(), " is not supported; only ",
                    supported.dump(), " is");
  }

 private:
  Json json_;
  std::string name_;
};

}  // namespace attend
