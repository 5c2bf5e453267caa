// Reads the large parts of a tokenizer's files, vocabulary and merges, without an allocation per token.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/json.hpp"
#include "attend/text/unicode.hpp"
#include "attend/text/vocabulary.hpp"

namespace attend::text {

inline constexpr std::size_t max_tokenizer_file_bytes = max_json_bytes;

inline std::string_view bounded_bytes(const File& file) {
  if (file.bytes().size() > max_tokenizer_file_bytes) {
    throw FileError(file.name(), " has ", file.bytes().size(), " bytes; the limit is ",
                    max_tokenizer_file_bytes);
  }
  return file.bytes();
}

/// vocab.txt: a token's id is its line number. Only LF ends a line, and whitespace at its end is dropped.
/// Blank lines at the end of the file are no tokens.
inline Vocabulary read_vocab_txt(const File& file) {
  std::string_view lines = bounded_bytes(file);
  if (lines.starts_with("\xEF\xBB\xBF")) lines.remove_prefix(3);
  std::vector<Vocabulary::Entry> entries;
  entries.reserve(std::min<std::size_t>(lines.size() / 6, Vocabulary::max_size));
  for (std::size_t at = 0; at < lines.size();) {
    if (std::ssize(entries) == Vocabulary::max_size)
      throw FileError(file.name(), " has more than ", Vocabulary::max_size, " lines");
    const std::size_t end = std::min(lines.find('\n', at), lines.size());
    const std::string_view token = unicode::trim_end(lines.substr(at, end - at));
    entries.push_back({static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(token.size())});
    at = end + 1;
  }
  while (!entries.empty() && entries.back().size == 0) entries.pop_back();
  std::string text;
  text.reserve(lines.size() + Vocabulary::padding);
  return {std::move(text.append(lines)), std::move(entries)};
}

/// tokenizer.json as a stream of events. model.vocab and model.merges go straight into flat storage, and
/// only the few settings around them become a document.
class TokenizerJson final : private Json::json_sax_t {
 public:
  explicit TokenizerJson(const File& file) : name_(file.name()) {
    const std::string_view text = bounded_bytes(file);
    Json::sax_parse(text, static_cast<Json::json_sax_t*>(this));
    if (!root_.is_object())
      throw FileError(name_, " holds a JSON ", root_.type_name(), ", expected an object");
  }

  Config take_settings() { return {std::move(root_), name_}; }
  Vocabulary take_vocabulary() { return {std::move(tokens_), std::move(entries_)}; }

  /// Calls `visit(joined, split)` for each merge: its two tokens as one padded text, and the first's size.
  template <class Visit>
  void for_each_merge(const Visit& visit) {
    merges_.append(Vocabulary::padding, '\0');
    for (std::size_t i = 0, begin = 0; i < merge_ends_.size(); begin = merge_ends_[i + 1], i += 2) {
      visit(std::string_view(merges_).substr(begin, merge_ends_[i + 1] - begin), merge_ends_[i] - begin);
    }
  }

 private:
  enum class Part { settings, model, vocab, merges, merge };
  struct Level {
    Part part;
    Json* json;
  };

  Part part() const { return levels_.empty() ? Part::settings : levels_.back().part; }

  [[noreturn]] void refuse_merge() const { throw FileError(name_, ": a merge is not a pair of strings"); }

  Json& add(Json value) {
    if (part() == Part::vocab)
      throw FileError(name_, ": the id of \"", key_, "\" is not a whole number from 0 to ",
                      Vocabulary::max_size - 1);
    if (part() == Part::merges || part() == Part::merge) refuse_merge();
    if (levels_.empty()) return root_ = std::move(value);
    Json& parent = *levels_.back().json;
    return parent.is_array() ? parent.emplace_back(std::move(value)) : parent[key_] = std::move(value);
  }

  bool scalar(Json value) {
    add(std::move(value));
    return true;
  }

  bool open(Json container, Part inner) {
    if (std::ssize(levels_) == max_json_depth)
      throw FileError(name_, " nests JSON deeper than ", max_json_depth, " levels");
    levels_.push_back({inner, &add(std::move(container))});
    return true;
  }

  bool close() {
    if (part() == Part::merge && merge_ends_.size() != merge_start_ + 2) refuse_merge();
    levels_.pop_back();
    return true;
  }

  void add_merge_part(std::string_view token) {
    merge_ends_.push_back(static_cast<std::uint32_t>(merges_.append(token).size()));
  }

  bool null() override { return scalar(nullptr); }
  bool boolean(bool value) override { return scalar(value); }
  bool number_integer(number_integer_t value) override { return scalar(value); }
  bool number_float(number_float_t value, const string_t&) override { return scalar(value); }
  bool binary(binary_t&) override { return false; }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& text) override {
    key_.swap(text);
    return true;
  }

  bool number_unsigned(number_unsigned_t id) override {
    if (part() != Part::vocab || id >= Vocabulary::max_size) return scalar(id);
    if (id >= entries_.size()) entries_.resize(id + 1);
    if (entries_[id].size != 0) throw FileError(name_, " gives the id ", id, " to two tokens");
    entries_[id] = {static_cast<std::uint32_t>(tokens_.size()), static_cast<std::uint32_t>(key_.size())};
    tokens_ += key_;
    return true;
  }

  /// A merge is "a b", or ["a", "b"].
  bool string(string_t& text) override {
    if (part() == Part::merge) {
      add_merge_part(text);
    } else if (const std::size_t space = text.find(' '); part() == Part::merges && space != text.npos) {
      add_merge_part(std::string_view(text).substr(0, space));
      add_merge_part(std::string_view(text).substr(space + 1));
    } else {
      add(text);
    }
    return true;
  }

  bool start_object(std::size_t) override {
    if (levels_.size() == 1 && key_ == "model") return open(Json::object(), Part::model);
    return open(Json::object(), part() == Part::model && key_ == "vocab" ? Part::vocab : Part::settings);
  }

  bool start_array(std::size_t) override {
    if (part() != Part::merges)
      return open(Json::array(), part() == Part::model && key_ == "merges" ? Part::merges : Part::settings);
    levels_.push_back({Part::merge, nullptr});
    merge_start_ = merge_ends_.size();
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    throw FileError(name_, " is not valid JSON: ", error.what());
  }

  std::string name_, key_;
  Json root_;
  std::vector<Level> levels_;
  std::string tokens_, merges_;
  std::vector<Vocabulary::Entry> entries_;
  std::vector<std::uint32_t> merge_ends_;  ///< two for each merge
  std::size_t merge_start_ = 0;
};

}  // namespace attend::text
