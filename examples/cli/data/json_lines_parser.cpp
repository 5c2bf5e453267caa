// One JSON object on each line.
#include <map>
#include <utility>

#include "attend/io/json.hpp"
#include "data/names.hpp"
#include "data/sources.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

/// Reads a line as a stream of events, and keeps only the values that could be its text or its label.
class JsonLines final : public LineParser, private Json::json_sax_t {
 public:
  explicit JsonLines(const InputOptions& options)
      : text_(Column::text(options)), label_(Column::label(options)), labelled_(options.labelled) {}

  void parse(std::string line, std::size_t number, std::deque<Record>& records) override {
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos) return;
    if (line[first] != '{' || line[line.find_last_not_of(" \t")] != '}') {
      throw FileError("the line is not a whole JSON object: ", excerpt(line));
    }
    key_count_ = 0;
    Json::sax_parse(line, static_cast<Json::json_sax_t*>(this));
    std::vector<std::string> keys;
    for (const auto& [key, value] : members_) keys.push_back(key);
    const std::string& text_key = keys[text_.find(keys)];
    std::string label = labelled_ ? checked_label(string_at(keys[label_.find(keys)])) : "";
    records.push_back({.text = std::move(string_at(text_key)), .label = std::move(label), .line = number});
    members_.clear();
  }

 private:
  std::string& string_at(const std::string& key) {
    Json& json = members_.at(key);
    if (json.is_structured()) throw FileError('"', key, "\" is an ", json.type_name(), ", expected a string");
    if (!json.is_string()) json = json.is_null() ? "" : json.dump();
    return json.get_ref<std::string&>();
  }

  bool key(string_t& name) override {
    constexpr std::size_t longest_key = 1000, keys_in_messages = 50;
    if (depth_ > 1) return true;
    if (++key_count_ > max_columns) throw FileError("the line has more than ", max_columns, " keys");
    const std::string key = excerpt(name, longest_key);
    if (text_.accepts(key) || (labelled_ && label_.accepts(key))) {
      wanted_ = &members_[key];
    } else if (key_count_ <= keys_in_messages) {
      members_.try_emplace(key);
    }
    return true;
  }

  template <class Value>
  bool keep(Value&& value) {
    if (wanted_ != nullptr) *std::exchange(wanted_, nullptr) = Json(std::forward<Value>(value));
    return true;
  }

  bool open(Json::value_t kind) {
    if (++depth_ > max_json_depth)
      throw FileError("the line nests JSON deeper than ", max_json_depth, " levels");
    return keep(kind);
  }

  bool close() {
    --depth_;
    return true;
  }

  bool null() override { return keep(nullptr); }
  bool boolean(bool value) override { return keep(value); }
  bool number_integer(number_integer_t value) override { return keep(value); }
  bool number_unsigned(number_unsigned_t value) override { return keep(value); }
  bool number_float(number_float_t value, const string_t&) override { return keep(value); }
  bool string(string_t& value) override { return keep(std::move(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open(Json::value_t::object); }
  bool start_array(std::size_t) override { return open(Json::value_t::array); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    throw FileError("the line is not valid JSON: ", excerpt(error.what(), 300));
  }

  Column text_;
  Column label_;
  bool labelled_;
  std::map<std::string, Json> members_;
  Json* wanted_ = nullptr;  // where the next value goes
  std::size_t key_count_ = 0;
  int depth_ = 0;
};

}  // namespace

std::unique_ptr<LineParser> json_lines_parser(const InputOptions& options) {
  return std::make_unique<JsonLines>(options);
}

}  // namespace attend::cli
