// Texts and their labels, from wherever people keep them.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/error.hpp"

namespace attend::cli {

inline constexpr std::size_t max_text_bytes = std::size_t{11} << 20;
inline constexpr std::size_t max_label_bytes = 4096;
inline constexpr std::size_t max_columns = 65536;  ///< cells of a row, or keys of a JSON line
inline constexpr std::array<std::string_view, 4> format_names{"lines", "csv", "tsv", "jsonl"};

using Cells = std::vector<std::string>;

/// A flag whose value turns out to be wrong only once it is used.
class FlagError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

struct InputOptions {
  std::vector<std::string> texts = {};  ///< Texts given directly. Without any, `path` is read.
  std::string path = "-";               ///< A file, a folder with one folder per label, or standard input.
  std::string format = {};              ///< One of `format_names`. By default the extension says.
  std::string encoding = "UTF-8";
  std::string text_column = {};  ///< By default "text", or another usual name.
  std::string pair_column = {};  ///< By default "text_pair", if it is there.
  std::string label_column = {};
  std::vector<std::string> header = {};  ///< The column names of a table that has no header.
  std::optional<char> delimiter = {};    ///< By default the header shows it.
  bool quotes = true;                    ///< Whether a table's cells may be wrapped in quotes.
  bool labelled = false;                 ///< Whether each text must come with a label.
  bool paired = false;                   ///< Whether to look for a second text.
  bool keep_cells = false;               ///< Whether a record keeps its whole row.
};

inline std::string input_name(const InputOptions& options) {
  return options.path == "-" ? "standard input" : options.path;
}

/// One of `format_names`. A final ".gz" does not count.
std::string_view format_by_extension(const std::string& path);

struct Record {
  std::string text = {};
  std::optional<std::string> pair = {};  ///< The second text, if one was looked for and is there.
  std::string label = {};                ///< As written in the file; see LabelMatcher.
  std::string file = {};                 ///< Only for a text that is a file of its own.
  std::size_t line = 0;  ///< The line that it starts on, or its place among texts given directly; from 1.
  std::size_t blanks_before = 0;  ///< Empty texts on the lines above. Reader returns them as records.
  Cells cells = {};               ///< On request, one for each column; none if the text is all there is.
};

/// Records in order. Memory does not grow with their number. By itself, it has those that it was given.
class Source {
 public:
  virtual ~Source() = default;

  /// Appends to `records`, perhaps nothing. Returns false once the input has ended.
  virtual bool read() { return false; }

  /// The names of the records' cells, once a record has been read.
  virtual Cells columns() const { return {"text"}; }

  /// Whether `read` would return without waiting.
  virtual bool ready() const { return true; }

  /// The share of the input that has been read, where it is known.
  virtual std::optional<double> fraction() const { return 1; }

  std::deque<Record> records;
};

std::unique_ptr<Source> open_table(const InputOptions& options);
std::unique_ptr<Source> open_json_lines(const InputOptions& options);
std::unique_ptr<Source> open_folder(const InputOptions& options);

class Reader {
 public:
  explicit Reader(const InputOptions& options);

  /// Waits for one record, then adds those that are already there, up to about `bytes` of text. It is empty
  /// at the end. A fault in the input is thrown after the records before it have been returned.
  std::vector<Record> next_batch(std::size_t bytes);

  /// The share of the input that has been returned, where it is known.
  std::optional<double> fraction() const;

  /// The names of the input's columns, once a batch has been returned. Bare texts have one, "text".
  Cells columns() const { return source_->columns().empty() ? Cells{"text"} : source_->columns(); }

  /// "reviews.csv, line 7", for messages.
  std::string place(const Record& record) const;

 private:
  std::string name_;  // empty for texts that were given directly
  std::unique_ptr<Source> source_;
  std::size_t returned_ = 0;
  std::exception_ptr fault_;
  bool more_ = true;
};

inline std::vector<std::string_view> texts_of(const std::vector<Record>& records) {
  std::vector<std::string_view> texts;
  texts.reserve(records.size());
  for (const Record& record : records) texts.emplace_back(record.text);
  return texts;
}

}  // namespace attend::cli
