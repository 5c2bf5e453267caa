// Reads the large parts of a tokenizer's files, vocabulary and merges, without an allocation per token.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/json.hpp"
#include "attend/text/unicode.hpp"
#include "attend/text/vocabulary.hpp"

namespace attend::inline ATTEND_ISA::text {

/// The work at each place in a text grows with the longest token.
inline constexpr std::size_t max_token_bytes = 4096;

inline std::string_view checked_token(std::string_view token, const std::string& file) {
  if (token.size() <= max_token_bytes) return token;
  throw FileError(file, " has a token of ", token.size(), " bytes; the limit is ", max_token_bytes);
}

/// Calls `visit(line)` without the whitespace at its end. Only LF ends a line.
inline void for_each_line(const File& file, const auto& visit) {
  std::string_view text = file.text();
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (Index number = 1; !text.empty(); ++number) {
    if (number > Vocabulary::max_size)
      throw FileError(file.name(), " has more than ", Vocabulary::max_size, " lines");
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (!is_utf8(line)) {
      throw FileError(file.name(), ": line ", number, " is not UTF-8; save the file as UTF-8, or ",
                      fetch_again);
    }
    visit(unicode::trim_end(line));
  }
}

/// vocab.txt: a token's id is its line number. Blank lines at the end of the file are no tokens.
inline Vocabulary read_vocab_txt(const File& file) {
  std::vector<Vocabulary::Entry> entries;
  entries.reserve(std::min<std::size_t>(file.text().size() / 6, Vocabulary::max_size));
  for_each_line(file, [&](std::string_view token) {
    entries.push_back({static_cast<std::uint32_t>(token.data() - file.bytes().data()),
                       static_cast<std::uint32_t>(checked_token(token, file.name()).size())});
  });
  while (!entries.empty() && entries.back().size == 0) entries.pop_back();
  std::string text;
  text.reserve(file.bytes().size() + Vocabulary::padding);
  return {std::move(text.append(file.bytes())), std::move(entries)};
}

/// BPE's merges as they are spelled in a file.
class MergeList {
 public:
  explicit MergeList(std::string file) : file_(std::move(file)) {}

  const std::string& file() const { return file_; }
  std::size_t parts() const { return ends_.size(); }

  /// One of a merge's two tokens.
  void add_part(std::string_view token) {
    if (parts() == 2 * Vocabulary::max_size)
      throw FileError(file_, " has more than ", Vocabulary::max_size, " merges");
    ends_.push_back(static_cast<std::uint32_t>(text_.append(token).size()));
  }

  /// "a b"
  void add(std::string_view merge) {
    const std::size_t space = merge.find(' ');
    if (space == merge.npos)
      throw FileError(file_, ": the merge \"", excerpt(merge), "\" is not a pair of tokens; ", fetch_again);
    add_part(merge.substr(0, space));
    add_part(merge.substr(space + 1));
  }

  /// Calls `visit(joined, split)` for each merge: its two tokens as one padded text, and the first's size.
  void for_each(const auto& visit) {
    text_.append(Vocabulary::padding, '\0');
    for (std::size_t i = 0, begin = 0; i < ends_.size(); begin = ends_[i + 1], i += 2)
      visit(std::string_view(text_).substr(begin, ends_[i + 1] - begin), ends_[i] - begin);
  }

 private:
  std::string file_, text_;
  std::vector<std::uint32_t> ends_;  ///< two for each merge
};

inline MergeList read_merges_txt(const File& file) {
  MergeList merges(file.name());
  for_each_line(file, [&](std::string_view line) {
    if (!line.empty() && !line.starts_with("#version")) merges.add(line);
  });
  return merges;
}

/// tokenizer.json or vocab.json. The vocabulary and the merges go straight into flat storage, and only the
/// few settings around them become a document.
class TokenizerJson final : private JsonReader {
 public:
  /// Where in a file the parser is.
  enum class Part : std::uint8_t { root, settings, model, vocab, merges, merge };

  /// The `whole` of vocab.json is a `vocab`.
  TokenizerJson(std::string_view json, const std::string& file, Part whole = Part::root)
      : JsonReader(file), whole_(whole), merges_(file) {
    settings_ = parse(json, Json::value_t::object);
  }

  Config take_settings() { return {std::move(settings_), name()}; }
  Vocabulary take_vocabulary() { return {std::move(tokens_), std::move(entries_)}; }
  MergeList take_merges() { return std::move(merges_); }

 private:
  Part part() const { return parts_.empty() ? Part::settings : parts_.back(); }
  bool at(Part parent, std::string_view key) const { return part() == parent && last_key() == key; }

  [[noreturn]] void refuse_merge() const { throw FileError(name(), ": a merge is not a pair of strings"); }

  Json& add(Json value) override {
    if (part() == Part::vocab) {
      throw FileError(name(), ": the id of \"", excerpt(last_key()), "\" is not a whole number from 0 to ",
                      Vocabulary::max_size - 1);
    }
    if (part() == Part::merges || part() == Part::merge) refuse_merge();
    return JsonReader::add(std::move(value));
  }

  bool number_unsigned(number_unsigned_t id) override {
    if (part() != Part::vocab || id >= Vocabulary::max_size) return JsonReader::number_unsigned(id);
    if (id >= entries_.size()) entries_.resize(id + 1);
    if (entries_[id].size != 0) throw FileError(name(), " gives the id ", id, " to two tokens");
    entries_[id] = {static_cast<std::uint32_t>(tokens_.size()),
                    static_cast<std::uint32_t>(last_key().size())};
    tokens_ += checked_token(last_key(), name());
    return true;
  }

  /// A merge is "a b", or ["a", "b"].
  bool string(string_t& text) override {
    if (part() != Part::merges && part() != Part::merge) return JsonReader::string(text);
    part() == Part::merge ? merges_.add_part(text) : merges_.add(text);
    return true;
  }

  bool start_object(std::size_t size) override {
    JsonReader::start_object(size);
    parts_.push_back(parts_.empty()             ? whole_
                     : at(Part::root, "model")  ? Part::model
                     : at(Part::model, "vocab") ? Part::vocab
                                                : Part::settings);
    return true;
  }

  bool end_object() override { return parts_.pop_back(), JsonReader::end_object(); }

  bool start_array(std::size_t size) override {
    if (part() == Part::merges) {
      merge_start_ = merges_.parts();
      parts_.push_back(Part::merge);
    } else {
      JsonReader::start_array(size);
      parts_.push_back(at(Part::model, "merges") ? Part::merges : Part::settings);
    }
    return true;
  }

  bool end_array() override {
    const bool merge = part() == Part::merge;
    if (merge && merges_.parts() != merge_start_ + 2) refuse_merge();
    parts_.pop_back();
    return merge || JsonReader::end_array();
  }

  Part whole_;
  std::vector<Part> parts_;
  Json settings_;
  std::string tokens_;
  std::vector<Vocabulary::Entry> entries_;
  MergeList merges_;
  std::size_t merge_start_ = 0;
};

}  // namespace attend::inline ATTEND_ISA::text
