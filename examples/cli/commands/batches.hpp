#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "attend/core/cpu_count.hpp"
#include "commands/commands.hpp"
#include "support/output.hpp"
#include "support/progress.hpp"

namespace attend::cli {

inline int thread_count(const CommonOptions& options) {
  return options.load.threads > 0 ? options.load.threads : usable_cpus();
}

/// Enough text to keep an encoder's threads busy, and little enough to keep the progress bar moving.
inline std::size_t encoder_batch_bytes(const CommonOptions& options) {
  return std::size_t{32768} * static_cast<std::size_t>(std::min(thread_count(options), 16));
}

/// Prints what `answer` returns for each batch of the input, before waiting for the next.
template <class Answer>
void for_each_batch(Reader& reader, std::size_t batch_bytes, std::string title, const Answer& answer) {
  Progress progress(std::move(title), "texts");
  std::size_t count = 0;
  while (true) {
    const std::vector<Record> batch = reader.next_batch(batch_bytes);  // freed before the next is read
    if (batch.empty()) return;
    const std::string output = answer(batch);
    if (!output.empty()) progress.erase();
    print(output);
    count += batch.size();
    progress.update(static_cast<double>(count), reader.fraction());
  }
}

/// Ends a record's JSON line, with its file if it is one.
inline std::string json_line(JsonObject& object, const Record& record) {
  if (!record.file.empty()) object.add("file", record.file);
  return object.line();
}

/// Ends a record's line for people: its file or the start of its text, and whether it was cut.
inline std::string line_end(const Record& record, bool truncated, Index max_length) {
  return concat(printable(record.file.empty() ? excerpt(record.text) : record.file),
                truncated ? concat("  (cut to ", max_length, " tokens)") : "", '\n');
}

}  // namespace attend::cli
