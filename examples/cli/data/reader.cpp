#include "data/reader.hpp"

#include <filesystem>
#include <utility>

#include "data/sources.hpp"

namespace attend::cli {

Reader::Reader(const InputOptions& options) : name_(input_name(options)), more_(options.texts.empty()) {
  for (const std::string& text : options.texts)
    waiting_.push_back({.text = text, .line = waiting_.size() + 1});
  std::error_code ignored;  // opening the file reports it
  if (more_) {
    source_ =
        std::filesystem::is_directory(options.path, ignored) ? open_folder(options) : open_file(options);
  }
}

std::vector<Record> Reader::next_batch(std::size_t bytes) {
  std::vector<Record> batch;
  for (std::size_t taken = 0; taken < bytes;) {
    if (!waiting_.empty()) {
      taken += waiting_.front().text.size() + 16;  // an empty text is work too
      batch.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    } else if (more_ && (batch.empty() || source_->ready())) {
      try {
        more_ = source_->read(waiting_);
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
  const std::optional<double> read = source_ ? source_->fraction() : 1.0;
  if (!read || returned_ == 0) return std::nullopt;
  return *read * static_cast<double>(returned_) / static_cast<double>(returned_ + waiting_.size());
}

std::string Reader::place(const Record& record) const {
  if (!source_) return concat("text ", record.line);
  return record.file.empty() ? concat(name_, ", line ", record.line) : record.file;
}

}  // namespace attend::cli
