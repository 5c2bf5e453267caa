#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/reader.hpp"
#include "results/csv.hpp"
#include "results/destination.hpp"

namespace attend::cli {

struct OutputOptions {
  std::string path = {};  ///< Empty or "-" for stdout.
  bool json = false;
  bool csv = false;  ///< With neither, the extension of `path` says; without that, results are for people.
};

enum class Form : std::uint8_t { people, json, table };

/// Texts in, and a result for each out.
class BatchJob {
 public:
  BatchJob(const InputOptions& input, const OutputOptions& output);

  Reader& reader() { return reader_; }
  Form form() const { return form_; }

  /// Names the columns that a table has after the input's own.
  void add_columns(Cells names) { added_ = std::move(names); }

  /// A table's line for the record, with a cell for each added column.
  std::string row(const Record& record, const Cells& added) const;

  /// Writes what `answer` returns for each batch of the input, before waiting for the next.
  void for_each_batch(std::size_t batch_bytes, std::string title,
                      const std::function<std::string(const std::vector<Record>&)>& answer);

  /// Writes `rest`, and gives a file its name.
  void finish(std::string_view rest = {});

 private:
  void write(std::string_view lines);

  Form form_;
  Destination destination_;
  Reader reader_;
  CsvStyle style_;
  Cells added_;
  std::string input_name_;
  std::size_t count_ = 0;
  bool begun_ = false;
};

}  // namespace attend::cli
