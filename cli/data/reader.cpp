#include "data/reader.hpp"

#include <filesystem>
#include <utility>

#include "data/sources.hpp"
#include "support/output.hpp"
#include "support/posix.hpp"

namespace attend::cli {

Reader::Reader(const InputOptions& options) : name_(input_name(options)), more_(options.texts.empty()) {
  std::error_code ignored;  // opening the file reports it
  for (const std::string& text : options.texts) {
    waiting_.push_back({.text = text, .line = waiting_.size() + 1});
    if (std::filesystem::is_regular_file(text, ignored)) {
      note(concat("taking \"", text, "\" as a text; to read the file of that name, use --input"));
    }
  }
  if (more_) {
    source_ =
        std::filesystem::is_directory(options.path, ignored) ? open_folder(options) : open_file(options);
  }
}

std::vector<Record> Reader::next_batch(std::size_t bytes) {
  std::vector<Record> batch;
  for (std::size_t taken = 0; taken < bytes;) {
    if (!waiting_.empty()) {
      if (Record& next = waiting_.front(); next.blanks_before > 0) {
        batch.push_back({.line = next.line - next.blanks_before--});
      } else {
        batch.push_back(std::move(next));
        waiting_.pop_front();
      }
      taken += batch.back().text.size() + batch.back().label.size() + 16;  // an empty text is work too
      for (const std::string& cell : batch.back().cells)
        taken += cell == batch.back().text ? 0 : cell.size() + 1;
    } else if (more_ && (batch.empty() || source_->ready())) {
      read_more();
    } else {
      break;
    }
  }
  if (batch.empty() && fault_) std::rethrow_exception(fault_);
  returned_ += batch.size();
  return batch;
}

void Reader::read_more() {
  const bool was_short = source_->unfinished_bytes() <= long_text_bytes;
  try {
    more_ = source_->read(waiting_);
  } catch (const Error&) {
    fault_ = std::current_exception();
    more_ = false;
  }
  if (!was_short || source_->unfinished_bytes() <= long_text_bytes) return;
  free_large_blocks_at_once(long_text_bytes);  // or freed copies of the text would stay resident
  before_long_text_();
}

std::optional<double> Reader::fraction() const {
  const std::optional<double> read = source_ ? source_->fraction() : 1.0;
  if (!read || returned_ == 0) return std::nullopt;
  return *read * static_cast<double>(returned_) / static_cast<double>(returned_ + waiting_.size());
}

Cells Reader::columns() const {
  const Cells names = source_ ? source_->columns() : Cells();
  return names.empty() ? Cells{"text"} : names;
}

std::string Reader::place(const Record& record) const {
  if (!source_) return concat("text ", record.line);
  return record.file.empty() ? concat(name_, ", line ", record.line) : record.file;
}

}  // namespace attend::cli
