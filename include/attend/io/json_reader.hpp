// Every JSON file is read here, within limits that bound the time and memory that it can cost.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/io/model_files.hpp"

namespace attend::inline ATTEND_ISA {

template <class T, class = void>
struct JsonConversions : nlohmann::adl_serializer<T> {};

/// `nlohmann::json`, but for a name of this namespace in its type: see core/target.hpp.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t,
                                  double, std::allocator, JsonConversions>;

inline constexpr int max_json_depth = 64;                    // copying and printing a document recurse
inline constexpr std::size_t max_json_stretch = 10'000'000;  // the parser keeps one for its error message
inline constexpr Index max_json_values = 500'000;  // one can take a hundred times its text in memory

enum class RepeatedKeys : std::uint8_t { keep_last, refuse };

/// Builds a document from the parser's events. A subclass can take the large parts out of the stream.
class JsonReader : protected Json::json_sax_t {
 public:
  /// `name` is the file that errors are reported against.
  explicit JsonReader(std::string name, RepeatedKeys repeated = RepeatedKeys::keep_last)
      : name_(std::move(name)), repeated_(repeated) {}

  /// Bounds the whole text, and each stretch between two quotes: a string, or what lies between strings.
  void check_size(std::string_view text) const {
    if (text.size() > max_json_bytes)
      throw FileError(name_, " has ", text.size(), " bytes of JSON; the limit is ", max_json_bytes);
    while (text.size() > max_json_stretch) {
      std::size_t quote = text.rfind('"', max_json_stretch);
      while (quote != text.npos && quote > 0 && text[quote - 1] == '\\') quote = text.rfind('"', quote - 1);
      if (quote == text.npos)
        throw FileError(name_, " has a string, or a stretch with none, of over ", max_json_stretch, " bytes");
      text.remove_prefix(quote + 1);
    }
  }

  /// `expected` is an object or an array.
  Json parse(std::string_view text, Json::value_t expected) {
    check_size(text);
    Json::sax_parse(text.begin(), text.end(), static_cast<Json::json_sax_t*>(this));
    if (root_.type() == expected) return std::move(root_);
    throw FileError(name_, " holds a JSON ", root_.type_name(), ", expected an ", Json(expected).type_name());
  }

 protected:
  const std::string& name() const { return name_; }
  const std::string& last_key() const { return key_; }

  /// Puts a value into the innermost open container.
  virtual Json& add(Json value) {
    if (++values_ > max_json_values) throw FileError(name_, " has more than ", max_json_values, " values");
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    if (parent.is_array()) return parent.emplace_back(std::move(value));
    if (repeated_ == RepeatedKeys::refuse && parent.contains(key_))
      throw FileError(name_, " has the key \"", excerpt(key_), "\" twice");
    return parent[key_] = std::move(value);
  }

  bool null() override { return scalar(nullptr); }
  bool boolean(bool value) override { return scalar(value); }
  bool number_integer(number_integer_t value) override { return scalar(value); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(value); }
  bool number_float(number_float_t value, const string_t&) override { return scalar(value); }
  bool string(string_t& text) override { return scalar(std::move(text)); }
  bool binary(binary_t&) override { return false; }
  bool key(string_t& text) override { return key_.swap(text), true; }
  bool start_object(std::size_t) override { return open(Json::value_t::object); }
  bool start_array(std::size_t) override { return open(Json::value_t::array); }
  bool end_object() override { return open_.pop_back(), true; }
  bool end_array() override { return open_.pop_back(), true; }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    const std::string_view cause = error.what();  // after a code in brackets
    throw FileError(name_, " is not valid JSON: ", excerpt(cause.substr(cause.find(' ') + 1)),
                    "; correct it, or ", fetch_again);
  }

 private:
  bool scalar(Json value) { return add(std::move(value)), true; }

  bool open(Json::value_t kind) {
    if (std::ssize(open_) == max_json_depth)
      throw FileError(name_, " nests JSON deeper than ", max_json_depth, " levels");
    open_.push_back(&add(kind));
    return true;
  }

  std::string name_, key_;
  RepeatedKeys repeated_;
  Json root_;
  std::vector<Json*> open_;
  Index values_ = 0;
};

}  // namespace attend::inline ATTEND_ISA
