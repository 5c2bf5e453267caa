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

enum class Form : std::uint8_t { people, json, table, npy };

/// Texts in, and a result for each out.
class BatchJob {
 public:
  /// The results of a batch, in the job's form.
  using Answer = std::function<std::string(const std::vector<Record>&)>;

  struct Ending {
    /// Results that `Answer` kept to itself. They are written last, after a fault too.
    std::function<std::string()> held_back = [] { return std::string(); };
    /// May still refuse the input, once all of it is read.
    std::function<void()> check = [] {};
  };

  /// Only a job whose results are `vectors` can have the form `npy`.
  BatchJob(const InputOptions& input, const OutputOptions& output, bool vectors = false);

  Reader& reader() { return reader_; }
  Form form() const { return form_; }

  /// Names the columns that a table has after the input's own. A .npy file has only these.
  void add_columns(Cells names) { added_ = std::move(names); }

  /// A table's line for the record, with a cell for each added column.
  std::string row(const Record& record, const Cells& added) const;

  /// Writes the answer to each batch before waiting for the next, and then gives a file its name. After a
  /// fault the old file stays, and the error says where the results so far are.
  void run(std::size_t batch_bytes, const std::string& title, const Answer& answer, const Ending& ending);
  void run(std::size_t batch_bytes, const std::string& title, const Answer& answer);

 private:
  void answer_all(std::size_t batch_bytes, const std::string& title, const Answer& answer);
  void write(std::string_view results);

  Form form_;
  Destination destination_;
  Reader reader_;
  CsvStyle style_;
  Cells added_;
  std::string input_name_, output_name_;
  std::size_t count_ = 0;
  bool begun_ = false;
};

}  // namespace attend::cli
