// Files of settings, as Python writes them.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/json_reader.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// Python writes NaN and Infinity bare, which is not JSON. They become what Transformers 5 writes for them,
/// such as {"__float__":"NaN"}, and so are an error only in a setting that is read as a number.
inline std::string with_floats_tagged(std::string_view text) {
  std::string tagged;
  std::size_t copied = 0;
  Index words = 0;  // past the limit on values, the parser stops before it sees the rest
  bool quoted = false;
  for (std::size_t at = 0; at < text.size() && words <= max_json_values; ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[at] == 'N' || text[at] == 'I' || text[at] == '-')) {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!text.substr(at).starts_with(word)) continue;
        tagged.append(text.substr(copied, at - copied)).append(R"({"__float__":")").append(word) += "\"}";
        copied = at + word.size();
        at = copied - 1;
        ++words;
        break;
      }
    }
  }
  return tagged += text.substr(copied);
}

/// Whether `json` converts to a T with no loss. Other kinds of T are left to the conversion to check.
template <class T>
bool holds(const Json& json) {
  if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    return json.is_number_unsigned() ? std::in_range<T>(json.get<std::uint64_t>())
                                     : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
  } else {
    return true;
  }
}

}  // namespace detail

/// Whether it stands for NaN or an infinity.
inline bool is_tagged_float(const Json& json) { return json.contains("__float__"); }

/// A value as a message shows it.
inline std::string shown(const Json& json) { return excerpt(json.dump()); }

/// Parses an object or an array. `name` is the file that errors are reported against.
inline Json parse_json(std::string_view text, const std::string& name,
                       Json::value_t expected = Json::value_t::object) {
  JsonReader reader(name);
  reader.check_size(text);
  return reader.parse(detail::with_floats_tagged(text), expected);
}

/// A JSON object of settings, such as config.json. Errors name the file and the key. Null counts as absent.
class Config {
 public:
  /// The largest count or width.
  static constexpr Index max_size = Index{1} << 24;

  Config(Json object, std::string name) : json_(std::move(object)), name_(std::move(name)) {}
  explicit Config(const File& file) : Config(parse_json(file.text(), file.name()), file.name()) {}

  const Json& json() const { return json_; }
  const std::string& name() const { return name_; }
  bool has(std::string_view key) const { return find(key) != nullptr; }

  const Json& at(std::string_view key) const {
    if (const Json* value = find(key)) return *value;
    throw FileError(name_, " has no \"", excerpt(key), "\"");
  }

  template <class T>
  T get(std::string_view key) const {
    return converted<T>(key, at(key));
  }

  template <class T>
  T get(std::string_view key, T fallback) const {
    return has(key) ? get<T>(key) : std::move(fallback);
  }

  /// The items of a list, or one that stands alone, or none.
  template <class T>
  std::vector<T> list(std::string_view key) const {
    std::vector<T> items;
    if (!has(key)) return items;
    for (const Json& item : at(key)) items.push_back(converted<T>(key, item));
    return items;
  }

  /// What is under `key`, or null, with errors that name the same file.
  Config section(std::string_view key) const { return {has(key) ? at(key) : Json(), name_}; }

  /// A count or a width.
  Index size(std::string_view key) const {
    const Index value = detail::holds<Index>(at(key)) ? get<Index>(key) : 0;
    if (value < 1 || value > max_size) refuse(key, concat("a whole number from 1 to ", max_size));
    return value;
  }
  Index size(std::string_view key, Index fallback) const { return has(key) ? size(key) : fallback; }

  /// A number from 0 to below 1, such as a dropout rate or an epsilon.
  double fraction(std::string_view key, double fallback) const {
    const double value = get(key, fallback);
    if (value < 0 || value >= 1) refuse(key, "a number from 0 to below 1");
    return value;
  }

  /// Refuses a setting that is given with another value than the one that is implemented.
  void require(std::string_view key, const Json& supported) const {
    if (!has(key) || at(key) == supported) return;
    throw FileError(name_, ": \"", key, "\": ", shown(at(key)), " is not supported; only ", shown(supported),
                    " is");
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view expected) const {
    throw FileError(name_, ": \"", excerpt(key), "\" is ", shown(at(key)), ", expected ", expected);
  }

 private:
  const Json* find(std::string_view key) const {
    const auto found = json_.find(std::string(key));
    return found == json_.end() || found->is_null() ? nullptr : &*found;
  }

  template <class T>
  T converted(std::string_view key, const Json& value) const {
    if (!detail::holds<T>(value)) refuse(key, "a whole number that is not too large");
    try {
      return value.get<T>();
    } catch (const Json::exception&) {
      refuse(key, std::same_as<T, bool>          ? "true or false"
                  : std::floating_point<T>       ? "a finite number"
                  : std::same_as<T, std::string> ? "a string"
                                                 : "a value of another type");
    }
  }

  Json json_;
  std::string name_;
};

}  // namespace attend::inline ATTEND_ISA
