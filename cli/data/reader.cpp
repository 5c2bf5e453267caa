#include "data/reader.hpp"

#include <filesystem>
#include <utility>

#include "data/line_source.hpp"
#include "data/row_splitter.hpp"

namespace attend::cli {
namespace {

std::string extension_of(std::filesystem::path path) {
  if (folded(path.extension().string()) == ".gz") path = path.stem();
  return folded(path.extension().string());
}

class PlainLines final : public LineSource {
  using LineSource::LineSource;

  void parse(std::string line) override {
    if (const char* format = number_ == 1 && options_.format.empty() ? likely_format(line) : nullptr)
      remark(concat("each line is a text, but line 1 looks like ", format, "; say which with --format"));
    records.push_back({.text = std::move(line), .line = number_});
  }

  const char* likely_format(std::string_view line) const {
    if (line.starts_with("{\"") && line.ends_with('}')) return "JSON";
    for (const char delimiter : usual_delimiters) {
      RowSplitter row(delimiter, true);
      if (line.size() <= 1000) row.feed(line);
      if (row.cells.size() > 1 && columns_.text.among(row.cells)) return "a table's header";
    }
    return nullptr;
  }
};

std::unique_ptr<Source> open_file(const InputOptions& options) {
  std::string_view format = options.format;
  constexpr std::array workbooks{".xlsx", ".xls", ".ods", ".numbers"};
  if (format.empty() && std::ranges::count(workbooks, extension_of(options.path)) > 0)
    throw FileError(options.path, " is a workbook; save its sheet as CSV in UTF-8");
  if (format.empty()) format = options.delimiter ? "csv" : format_by_extension(options.path);
  if (format != "lines") return format == "jsonl" ? open_json_lines(options) : open_table(options);
  if (options.labelled || !(options.text_column + options.pair_column).empty() || !options.header.empty()) {
    throw FlagError(input_name(options), " is read as plain lines, which have no columns or labels; ",
                    "say what it is with --format csv, tsv or jsonl");
  }
  return std::make_unique<PlainLines>(options);
}

}  // namespace

std::string_view format_by_extension(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension == ".csv") return "csv";
  if (extension == ".tsv" || extension == ".tab") return "tsv";
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return "jsonl";
  return "lines";
}

Reader::Reader(const InputOptions& options) : name_(options.texts.empty() ? input_name(options) : "") {
  std::error_code ignored;  // opening the file reports it
  const bool is_file = options.texts.empty() && !std::filesystem::is_directory(options.path, ignored);
  if (!is_file && !options.pair_column.empty()) throw FlagError("--pair-column needs a table or JSON Lines");
  source_ = is_file                 ? open_file(options)
            : options.texts.empty() ? open_folder(options)
                                    : std::make_unique<Source>();
  for (const std::string& text : options.texts) {
    source_->records.push_back({.text = text, .line = source_->records.size() + 1});
    if (std::filesystem::is_regular_file(text, ignored))
      note(concat("taking \"", text, "\" as a text; to read the file of that name, use --input"));
  }
}

std::vector<Record> Reader::next_batch(std::size_t bytes) {
  std::deque<Record>& waiting = source_->records;
  std::vector<Record> batch;
  for (std::size_t taken = 0; taken < bytes;) {
    if (!waiting.empty()) {
      if (Record& next = waiting.front(); next.blanks_before > 0) {
        batch.push_back({.line = next.line - next.blanks_before--});
      } else {
        batch.push_back(std::move(next));
        waiting.pop_front();
      }
      taken += batch.back().text.size() + batch.back().label.size() + 16;  // an empty text is work too
      if (const auto& pair = batch.back().pair) taken += pair->size();
      for (const std::string& cell : batch.back().cells)
        taken += cell == batch.back().text ? 0 : cell.size() + 1;
    } else if (more_ && (batch.empty() || source_->ready())) {
      try {
        more_ = source_->read();
      } catch (const Error&) {
        fault_ = std::current_exception();
        more_ = false;
      }
    } else {
      break;
    }
  }
  if (batch.empty() && fault_) std::rethrow_exception(fault_);
  returned_ += batch.size();
  return batch;
}

std::optional<double> Reader::fraction() const {
  const std::optional<double> read = source_->fraction();
  if (!read || returned_ == 0) return std::nullopt;
  return *read * static_cast<double>(returned_) / static_cast<double>(returned_ + source_->records.size());
}

std::string Reader::place(const Record& record) const {
  if (name_.empty()) return concat("text ", record.line);
  return record.file.empty() ? concat(name_, ", line ", record.line) : record.file;
}

}  // namespace attend::cli
