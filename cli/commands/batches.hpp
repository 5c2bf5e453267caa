// What the subcommands that answer text after text have in common.
#pragma once

#include <algorithm>
#include <string>

#include "attend/runtime/cpu_count.hpp"
#include "commands/commands.hpp"
#include "support/output.hpp"
#include "support/pairs.hpp"

namespace attend::cli {

inline int thread_count(const CommonOptions& options) {
  return options.load.threads > 0 ? std::min(options.load.threads, usable_cpus()) : usable_cpus();
}

/// Enough text to keep an encoder's threads busy, and little enough to keep the progress bar moving.
inline std::size_t encoder_batch_bytes(const CommonOptions& options) {
  return std::size_t{32768} * static_cast<std::size_t>(std::min(thread_count(options), 16));
}

inline std::string boolean_cell(bool value) { return value ? "true" : "false"; }

/// Ends a record's JSON line, with its file if it is one.
inline std::string json_line(JsonObject& object, const Record& record) {
  if (!record.file.empty()) object.add("file", record.file);
  return object.line();
}

/// Ends a record's line for people: its file or the start of its texts, and whether it was cut.
inline std::string line_end(const Record& record, bool truncated, Index max_length) {
  return concat(printable(record.file.empty() ? excerpt(record.text) : record.file),
                is_pair(record) ? "  |  " + printable(excerpt(second_text(record))) : "",
                truncated ? concat("  (cut to ", max_length, " tokens)") : "", '\n');
}

}  // namespace attend::cli
