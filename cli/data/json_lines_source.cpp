// One JSON object on each line.
#include <map>
#include <utility>

#include "attend/io/json.hpp"
#include "data/line_source.hpp"

namespace attend::cli {
namespace {

/// Python's json.dumps also writes NaN, Infinity and halves of surrogate pairs. NaN is pandas' missing value.
std::string as_strict_json(std::string_view line) {
  const auto surrogate = [](std::string_view text, std::string_view third_digits) {
    return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
           third_digits.contains(text[3]);
  };
  std::string json;
  for (bool in_string = false; !line.empty();) {
    const auto replace = [&](std::size_t size, std::string_view replacement) {
      json += replacement;
      line.remove_prefix(std::min(size, line.size()));
    };
    if (surrogate(line, "89abAB") && surrogate(line.substr(6), "cdefCDEF")) {
      replace(12, line.substr(0, 12));
    } else if (surrogate(line, "89abcdefABCDEF")) {
      replace(6, "\\ufffd");
    } else if (!in_string && line.starts_with("NaN")) {
      replace(3, "null");
    } else if (!in_string && (line.starts_with("Infinity") || line.starts_with("-Infinity"))) {
      const std::size_t size = line.find('y') + 1;
      replace(size, json_string(line.substr(0, size)));
    } else {
      in_string = in_string != (line[0] == '"');
      const std::size_t size = line[0] == '\\' ? 2 : 1;
      replace(size, line.substr(0, size));
    }
  }
  return json;
}

/// Reads a line as a stream of events, so that numbers keep their spelling and no tree is built.
class JsonLines final : public LineSource, private Json::json_sax_t {
 public:
  using LineSource::LineSource;

  Cells columns() const override { return first_keys_; }

 private:
  void parse(std::string line) override {
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos) return;
    if (line[first] != '{' || line[line.find_last_not_of(" \t")] != '}') {
      throw FileError("the line is not a whole JSON object: ", excerpt(line),
                      line[first] == '[' ? "; `jq -c '.[]'` turns an array into JSON Lines" : "");
    }
    if (!read_object(line) && !read_object(as_strict_json(line)))
      throw FileError("the line is not valid JSON: ", fault_);
    if (keys_.empty() || keys_ != found_among_) columns_.find(found_among_ = keys_);
    Cells cells = options_.keep_cells ? row() : Cells();
    for (const std::size_t at : nested_) {
      if (at == columns_.label_place) {
        values_[at] = only_label(values_[at]);
      } else if (at == columns_.text_place || at == columns_.pair_place) {
        throw FileError('"', keys_[at], "\" is an ", values_[at][0] == '[' ? "array" : "object",
                        ", not a text");
      }
    }
    records.push_back(columns_.take(values_, number_, std::move(cells)));
  }

  bool read_object(std::string_view line) {
    keys_.clear();
    values_.clear();
    nested_.clear();
    depth_ = 0;
    return Json::sax_parse(line, static_cast<Json::json_sax_t*>(this));
  }

  /// Annotation tools write a list even of one label.
  static std::string only_label(const std::string& json) {
    const Json list = Json::parse(excerpt(json, max_label_bytes), nullptr, false);
    if (!list.is_array() || list.size() > 1 || (!list.empty() && list[0].is_structured()))
      throw FileError("the label ", excerpt(json),
                      " is not one label; give each text one, or check --label-column");
    if (list.empty() || list[0].is_null()) return "";
    return list[0].is_string() ? list[0].get<std::string>() : json.substr(1, json.size() - 2);
  }

  /// A stream cannot wait for keys that are yet to come, so those of the first line are the columns.
  Cells row() {
    if (first_keys_.empty()) {
      for (const std::string& key : keys_) {
        if (places_.emplace(key, first_keys_.size()).second) first_keys_.push_back(key);
      }
      first_text_place_ = places_.at(keys_[columns_.text_place]);
    }
    Cells cells(first_keys_.size());
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      const bool is_text = i == columns_.text_place;  // however this line spells its key
      if (const auto place = places_.find(keys_[i]); is_text || place != places_.end()) {
        cells[is_text ? first_text_place_ : place->second] = values_[i];
      } else if (!std::exchange(left_out_, true)) {
        remark(concat("line ", number_, ": the table leaves out \"", excerpt(keys_[i]), '"',
                      ", and any other key that the first line lacks"));
      }
    }
    return cells;
  }

  bool key(string_t& name) override {
    constexpr std::size_t longest_key = 1000;
    if (depth_ > 1) return append(json_string(name) + ':');
    if (keys_.size() == max_columns) throw FileError("the line has more than ", max_columns, " keys");
    keys_.push_back(excerpt(name, longest_key));
    values_.emplace_back();
    return true;
  }

  /// Adds a piece of JSON to the latest value.
  bool append(std::string_view piece) {
    std::string& text = values_.back();
    const bool follows_item = !text.empty() && text.back() != '[' && text.back() != '{' && text.back() != ':';
    if (follows_item && piece != "]" && piece != "}") text += ',';
    text += piece;
    return true;
  }

  bool open(std::string_view bracket) {
    if (++depth_ > max_json_depth)
      throw FileError("the line nests JSON deeper than ", max_json_depth, " levels");
    if (depth_ == 2) nested_.push_back(values_.size() - 1);
    return depth_ == 1 || append(bracket);
  }

  bool close(std::string_view bracket) { return --depth_ == 0 || append(bracket); }

  bool string(string_t& value) override {
    if (depth_ > 1) return append(json_string(value));
    values_.back() = std::move(value);
    return true;
  }

  bool null() override { return depth_ == 1 || append("null"); }
  bool boolean(bool value) override { return append(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return append(shortest(value)); }
  bool number_unsigned(number_unsigned_t value) override { return append(shortest(value)); }
  bool number_float(number_float_t, const string_t& digits) override { return append(digits); }
  bool binary(binary_t&) override { return false; }
  bool start_object(std::size_t) override { return open("{"); }
  bool start_array(std::size_t) override { return open("["); }
  bool end_object() override { return close("}"); }
  bool end_array() override { return close("]"); }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    fault_ = excerpt(error.what(), 300);
    return false;
  }

  Cells found_among_;  // the keys that `columns_` last looked at

  Cells first_keys_;
  std::map<std::string, std::size_t> places_;  // of those
  std::size_t first_text_place_ = 0;
  bool left_out_ = false;

  Cells keys_;                       // of this line
  Cells values_;                     // a string's characters, nothing for null, and otherwise JSON
  std::vector<std::size_t> nested_;  // the places of arrays and objects
  std::string fault_;
  int depth_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_json_lines(const InputOptions& options) {
  return std::make_unique<JsonLines>(options);
}

}  // namespace attend::cli
