// The parts behind Reader.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "attend/core/error.hpp"
#include "data/reader.hpp"

namespace attend::cli {

inline void check_text_size(std::size_t bytes) {
  if (bytes > max_text_bytes) throw FileError("one text is over the limit of ", max_text_bytes >> 20, " MiB");
}

/// Turns a file's lines into records. Errors do not name the file or the line: the caller adds them.
class LineParser {
 public:
  virtual ~LineParser() = default;
  virtual void parse(std::string line, std::size_t number, std::deque<Record>& records) = 0;
  virtual void finish(std::deque<Record>& /*records*/) {}
};

std::unique_ptr<LineParser> table_parser(const InputOptions& options);
std::unique_ptr<Source> open_file(const InputOptions& options);
std::unique_ptr<Source> open_folder(const InputOptions& options);

}  // namespace attend::cli
