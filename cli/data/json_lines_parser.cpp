// One JSON object on each line.
#include <map>
#include <utility>

#include "attend/io/json.hpp"
#include "data/names.hpp"
#include "data/sources.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

/// Reads a line as a stream of events, and keeps only the values that are wanted, each as text.
class JsonLines final : public LineParser, private Json::json_sax_t {
 public:
  explicit JsonLines(const InputOptions& options)
      : options_(options),
        text_(Column::text(options)),
        pair_(Column::pair(options)),
        label_(Column::label(options)) {}

  void parse(std::string line, std::size_t number, std::deque<Record>& records) override {
    const std::size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos) return;
    if (line[first] != '{' || line[line.find_last_not_of(" \t")] != '}') {
      throw FileError("the line is not a whole JSON object: ", excerpt(line),
                      line[first] == '[' ? "; `jq -c '.[]'` turns an array into JSON Lines" : "");
    }
    Json::sax_parse(line, static_cast<Json::json_sax_t*>(this));
    Record record{.line = number};
    if (options_.keep_cells) record.cells = cells(number);
    if (options_.labelled) record.label = checked_label(plain_value(label_));
    if (options_.paired && (!options_.pair_column.empty() || pair_.among(keys_)))
      record.pair = plain_value(pair_);
    record.text = std::move(plain_value(text_));
    records.push_back(std::move(record));
    keys_.clear();
    values_.clear();
  }

  Cells columns() const override { return columns_; }

 private:
  struct Value {
    std::string text = {};  ///< A string's characters, nothing for null, and otherwise JSON.
    bool nested = false;
  };

  std::string& plain_value(const Column& column) {
    const std::size_t at = column.find(keys_);
    auto& [text, nested] = values_[at];
    if (nested)
      throw FileError('"', keys_[at], "\" is an ", text[0] == '[' ? "array" : "object",
                      ", expected a string");
    return text;
  }

  /// A stream cannot wait for keys that are yet to come, so those of the first line are the columns.
  Cells cells(std::size_t number) {
    if (columns_.empty()) {
      for (const std::string& key : keys_) {
        if (places_.emplace(key, columns_.size()).second) columns_.push_back(key);
      }
      text_place_ = text_.find(columns_);
    }
    Cells row(columns_.size());
    const std::size_t text = text_.find(keys_);  // however this line spells its key
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (const auto place = places_.find(keys_[i]); i == text || place != places_.end()) {
        row[i == text ? text_place_ : place->second] = values_[i].text;
      } else if (!std::exchange(left_out_, true)) {
        note(concat(input_name(options_), ", line ", number, ": the table leaves out \"", excerpt(keys_[i]),
                    "\", and any other key that the first line lacks"));
      }
    }
    return row;
  }

  bool key(string_t& name) override {
    constexpr std::size_t longest_key = 1000;
    if (depth_ > 1) return !wanted_ || append(json_string(name) + ':');
    if (keys_.size() == max_columns) throw FileError("the line has more than ", max_columns, " keys");
    const std::string& key = keys_.emplace_back(excerpt(name, longest_key));
    values_.emplace_back();
    wanted_ = options_.keep_cells || text_.accepts(key) || pair_.accepts(key) ||
              (options_.labelled && label_.accepts(key));
    return true;
  }

  /// Adds a piece of JSON to the latest value.
  bool append(std::string_view piece) {
    if (!wanted_) return true;
    std::string& text = values_.back().text;
    const bool follows_item =
        !text.empty() && std::string_view("[{:").find(text.back()) == std::string_view::npos;
    if (follows_item && piece != "]" && piece != "}") text += ',';
    text += piece;
    return true;
  }

  bool open(std::string_view bracket) {
    if (++depth_ > max_json_depth)
      throw FileError("the line nests JSON deeper than ", max_json_depth, " levels");
    if (depth_ == 1) return true;
    values_.back().nested = true;
    return append(bracket);
  }

  bool close(std::string_view bracket) { return --depth_ == 0 || append(bracket); }

  bool string(string_t& value) override {
    if (wanted_ && depth_ > 1) return append(json_string(value));
    if (wanted_) values_.back().text = std::move(value);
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
    throw FileError("the line is not valid JSON: ", excerpt(error.what(), 300));
  }

  InputOptions options_;
  Column text_;
  Column pair_;
  Column label_;

  Cells columns_;
  std::map<std::string, std::size_t> places_;  // of the columns
  std::size_t text_place_ = 0;
  bool left_out_ = false;

  Cells keys_;  // of this line
  std::vector<Value> values_;
  bool wanted_ = false;  // the latest key's value
  int depth_ = 0;
};

}  // namespace

std::unique_ptr<LineParser> json_lines_parser(const InputOptions& options) {
  return std::make_unique<JsonLines>(options);
}

}  // namespace attend::cli
