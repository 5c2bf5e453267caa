// Unigram's vocabulary in tokenizer.json: up to millions of ["piece", score], and nearly all of the file.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/json.hpp"
#include "attend/text/vocabulary_files.hpp"

namespace attend::inline ATTEND_ISA::text {

/// Reads the list in one pass of its own. The JSON parser takes several times as long, and would round the
/// scores otherwise than `tokenizers` does, which decides between cuts that tie.
class PieceList {
 public:
  /// Finds no pieces if the model's vocabulary is not a list.
  explicit PieceList(const File& file) : file_(file.name()), json_(file.text()) {
    JsonReader(file_).check_size(json_);
    if (!find_list()) return;
    const std::size_t start = at_;
    // A real list has about 36 bytes for each piece, 10 of them its text.
    text_.reserve(json_.size() / 3);
    entries_.reserve(json_.size() / 32);
    scores_.reserve(json_.size() / 32);
    if (!accept(']')) {
      do read_piece();
      while (accept(','));
      expect(']');
    }
    rest_ = std::string(json_.substr(0, start - 1)).append("{}").append(json_.substr(at_));
  }

  bool found() const { return !rest_.empty(); }

  /// The file, with an empty object in the place of the list.
  std::string_view rest() const { return found() ? rest_ : json_; }

  Vocabulary take_vocabulary() { return {std::move(text_), std::move(entries_)}; }
  std::vector<double> take_scores() { return std::move(scores_); }

 private:
  /// Moves into the list at "model" and "vocab". What is wrong with the rest is left to the JSON parser.
  bool find_list() {
    std::string_view section;
    for (Index depth = 0; at_ < json_.size();) {
      const char c = json_[at_++];
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
      if (c != '"') continue;
      const std::string_view key = quoted();
      if (!accept(':')) continue;
      if (depth == 1) section = key;
      if (depth == 2 && section == "model" && key == "vocab") return accept('[');
    }
    return false;
  }

  char peek() const { return at_ < json_.size() ? json_[at_] : '\0'; }

  void skip_blanks() {
    while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++at_;
  }

  bool accept(char c) {
    skip_blanks();
    return peek() == c && (++at_, true);
  }

  void expect(char c) {
    if (!accept(c)) refuse();
  }

  [[noreturn]] void refuse() const {
    throw FileError(file_, ": at byte ", at_, ", the vocabulary is not a list of [\"piece\", score]; ",
                    fetch_again);
  }

  /// Moves past the rest of a string, and returns it as it is written.
  std::string_view quoted() {
    const std::size_t start = at_;
    std::size_t end = start;
    while (end < json_.size() && json_[end] != '"') end += json_[end] == '\\' ? 2 : 1;
    at_ = std::min(end + 1, json_.size());
    return json_.substr(start, end - start);
  }

  void read_piece() {
    if (std::ssize(entries_) == Vocabulary::max_size)
      throw FileError(file_, " has more than ", Vocabulary::max_size, " tokens");
    expect('[');
    expect('"');
    const std::string_view written = quoted();
    const std::size_t start = text_.size();
    if (written.find('\\') == written.npos) {
      if (!is_utf8(written)) refuse();
      text_ += written;
    } else {
      text_ +=
          parse_json(concat("[\"", written, "\"]"), file_, Json::value_t::array).front().get<std::string>();
    }
    const std::size_t size = checked_token(std::string_view(text_).substr(start), file_).size();
    entries_.push_back({static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(size)});
    expect(',');
    scores_.push_back(read_score());
    expect(']');
  }

  /// Calls `take` on each of one or more digits.
  void read_digits(const auto& take) {
    const std::size_t start = at_;
    std::size_t end = start;
    for (; end < json_.size() && json_[end] >= '0' && json_[end] <= '9'; ++end) take(json_[end] - '0');
    if (end == start) refuse();
    at_ = end;
  }

  /// The digits are rounded to a double, and then scaled by a power of ten.
  double read_score() {
    constexpr std::uint64_t full = 1'000'000'000'000'000'000;
    constexpr Index most_power = 1'000'000;
    const bool negative = accept('-');
    std::uint64_t digits = 0;
    Index exponent = 0, power = 0;
    const auto add = [&](int digit) { return digits < full && (digits = 10 * digits + digit, true); };
    read_digits([&](int digit) { exponent += !add(digit); });
    if (peek() == '.') {
      ++at_;
      read_digits([&](int digit) { exponent -= add(digit); });
    }
    if (peek() == 'e' || peek() == 'E') {
      ++at_;
      const bool down = peek() == '-';
      at_ += down || peek() == '+';
      read_digits([&](int digit) { power = std::min(10 * power + digit, most_power); });
      exponent += down ? -power : power;
    }
    const double scale = power_of_ten(std::abs(exponent)), whole = static_cast<double>(digits);
    const double score = exponent < 0 ? whole / scale : whole * scale;
    if (!std::isfinite(score)) refuse();
    return negative ? -score : score;
  }

  static double power_of_ten(Index power) {
    static constexpr double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    return power < std::ssize(exact) ? exact[power] : std::pow(10.0, static_cast<double>(power));
  }

  std::string file_;
  std::string_view json_;
  std::size_t at_ = 0;
  std::string rest_, text_;
  std::vector<Vocabulary::Entry> entries_;
  std::vector<double> scores_;
};

}  // namespace attend::inline ATTEND_ISA::text
