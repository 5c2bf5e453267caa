// A file or a pipe, line by line.
#include <algorithm>
#include <filesystem>
#include <utility>

#include "data/names.hpp"
#include "data/row_splitter.hpp"
#include "data/sources.hpp"
#include "data/text_stream.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

class PlainLines final : public LineParser {
 public:
  /// With `guessed`, nobody said that the input is plain lines.
  PlainLines(const InputOptions& options, bool guessed) : options_(options), guessed_(guessed) {}

  void parse(std::string line, std::size_t number, std::deque<Record>& records) override {
    if (const char* format = number == 1 && guessed_ ? likely_format(line) : nullptr) {
      note(concat(input_name(options_), " is read as plain lines, each a text, but line 1 looks like ",
                  format, "; say which it is with --format"));
    }
    records.push_back({.text = std::move(line), .line = number});
  }

 private:
  const char* likely_format(std::string_view line) const {
    if (line.starts_with("{\"") && line.ends_with('}')) return "JSON";
    if (line.size() > 1000) return nullptr;
    for (const char delimiter : usual_delimiters) {
      RowSplitter row(delimiter, true);
      row.feed(line);
      if (row.cells().size() > 1 && Column::text(options_).among(row.cells())) return "a table's header";
    }
    return nullptr;
  }

  InputOptions options_;
  bool guessed_;
};

std::string extension_of(std::filesystem::path path) {
  if (folded(path.extension().string()) == ".gz") path = path.stem();
  return folded(path.extension().string());
}

std::unique_ptr<LineParser> parser_for(const InputOptions& options) {
  const bool guessed = options.format.empty();
  if (guessed && is_workbook(options.path))
    throw FileError(options.path, " is a workbook; save its sheet as CSV in UTF-8");
  std::string_view format = options.format;
  if (guessed) format = options.delimiter ? "csv" : format_by_extension(options.path);
  if (format == "jsonl") return json_lines_parser(options);
  if (format != "lines") return table_parser(options);
  if (options.labelled || !options.text_column.empty() || !options.header.empty()) {
    throw FlagError(input_name(options), " is read as plain lines, which have no columns or labels; ",
                    "say what it is with --format csv, tsv or jsonl");
  }
  return std::make_unique<PlainLines>(options, guessed);
}

class FileSource final : public Source {
 public:
  explicit FileSource(const InputOptions& options)
      : name_(input_name(options)), stream_(options.path, options.encoding), parser_(parser_for(options)) {
    if (options.path == "-" && is_terminal(Stream::input)) note("reading from the terminal; Ctrl-D ends");
  }

  bool read(std::deque<Record>& records) override {
    try {
      if (const auto text = stream_.read()) {
        split(*text, records);
        unfinished_bytes_ = records.empty() ? unfinished_bytes_ + text->size() : 0;
        if (unfinished_bytes_ > max_empty_bytes)
          throw FileError("more than ", max_empty_bytes >> 20, " MiB in succession hold no text");
        return true;
      }
      if (line_.empty() && number_ > 1) --number_;
      if (!line_.empty()) parser_->parse(std::move(line_), number_, records);
      parser_->finish(records);
      return false;
    } catch (const Error& error) {
      throw FileError(name_, ", line ", number_, ": ", error.what());
    }
  }

  Cells columns() const override { return parser_->columns(); }
  bool ready() const override { return stream_.ready(); }
  std::size_t unfinished_bytes() const override { return unfinished_bytes_; }
  std::optional<double> fraction() const override { return stream_.fraction(); }

 private:
  // A line ends at LF, CR LF or CR, and at nothing else that Unicode calls a line end.
  void split(std::string_view text, std::deque<Record>& records) {
    while (!text.empty()) {
      if (std::exchange(after_return_, false) && text.front() == '\n') text.remove_prefix(1);
      const auto end = std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; });
      append_text(line_, {text.begin(), end});
      if (end == text.end()) return;
      empty_rows_ = line_.find_first_not_of(" \t,;|") == std::string::npos ? empty_rows_ + 1 : 0;
      if (empty_rows_ > max_empty_rows)
        throw FileError("more than ", max_empty_rows, " rows in succession are empty");
      parser_->parse(std::exchange(line_, {}), number_, records);
      ++number_;
      after_return_ = *end == '\r';
      text = {end + 1, text.end()};
    }
  }

  std::string name_;
  TextStream stream_;
  std::unique_ptr<LineParser> parser_;
  std::string line_;
  std::size_t number_ = 1;
  std::size_t empty_rows_ = 0;
  std::size_t unfinished_bytes_ = 0;
  bool after_return_ = false;
};

}  // namespace

std::string_view format_by_extension(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".csv") return "csv";
  if (extension == ".tsv" || extension == ".tab") return "tsv";
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return "jsonl";
  return "lines";
}

bool is_workbook(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".xlsx" || extension == ".xls" || extension == ".ods" || extension == ".numbers";
}

std::unique_ptr<Source> open_file(const InputOptions& options) {
  return std::make_unique<FileSource>(options);
}

}  // namespace attend::cli
