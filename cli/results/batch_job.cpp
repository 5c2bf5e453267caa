#include "results/batch_job.hpp"

#include "results/file_names.hpp"
#include "results/npy.hpp"
#include "support/output.hpp"
#include "support/progress.hpp"

namespace attend::cli {
namespace {

Form form_of(const OutputOptions& output, bool vectors) {
  if (vectors && ending_of(output.path) == "npy") {
    if (output.json || output.csv) throw FlagError("--output: a .npy file takes neither --json nor --csv");
    return Form::npy;
  }
  refuse_binary_name(output.path,
                     concat("end the name in ", vectors ? ".npy, " : "", ".csv, .tsv or .jsonl"));
  if (output.json || output.csv) return output.json ? Form::json : Form::table;
  if (output.path.empty()) return Form::people;
  return format_by_extension(output.path) == "jsonl" ? Form::json : Form::table;
}

InputOptions for_form(InputOptions input, Form form) {
  input.keep_cells = form == Form::table;
  return input;
}

}  // namespace

BatchJob::BatchJob(const InputOptions& input, const OutputOptions& output, bool vectors)
    : form_(form_of(output, vectors)),
      destination_(output.path.empty() ? "-" : output.path, input),
      reader_(for_form(input, form_)),
      style_{.delimiter = format_by_extension(output.path) == "tsv" ? '\t' : ',',
             .for_file = destination_.is_file()},
      input_name_(input_name(input)),
      output_name_(output.path) {
  if (form_ == Form::npy && !destination_.is_pending())
    throw FlagError("--output: ", output.path, " must be a regular file, since its header counts the rows");
}

std::string BatchJob::row(const Record& record, const Cells& added) const {
  return csv_row(record.cells.empty() ? std::span(&record.text, 1) : std::span(record.cells), added, style_);
}

void BatchJob::run(std::size_t batch_bytes, const std::string& title, const Answer& answer) {
  run(batch_bytes, title, answer, {});
}

void BatchJob::run(std::size_t batch_bytes, const std::string& title, const Answer& answer,
                   const Ending& ending) try {
  try {
    answer_all(batch_bytes, title, answer);
  } catch (...) {
    if (const std::string rest = ending.held_back(); !rest.empty()) write(rest);
    throw;
  }
  ending.check();
  if (count_ == 0 && destination_.is_pending())
    throw FileError(input_name_, " holds no texts, so ", output_name_, " is not written");
  if (count_ == 0) note(input_name_ + " holds no texts");
  write(ending.held_back());
  destination_.finish();
} catch (const std::exception& error) {
  const auto unfinished = destination_.keep_unfinished();
  if (!unfinished) throw;
  throw FileError(error.what(), "; the results so far are in ", unfinished->string());
}

void BatchJob::answer_all(std::size_t batch_bytes, const std::string& title, const Answer& answer) {
  Progress progress(title, "texts");
  while (true) {
    const std::vector<Record> batch = reader_.next_batch(batch_bytes);  // freed before the next is read
    if (batch.empty()) return;
    const std::string results = answer(batch);
    count_ += batch.size();
    if (!results.empty()) {
      if (!destination_.is_file()) progress.erase();
      write(results);
    }
    progress.update(static_cast<double>(count_), reader_.fraction());
  }
}

void BatchJob::write(std::string_view results) {
  const bool first = !std::exchange(begun_, true);
  if (first && form_ == Form::table) {
    const std::string header = csv_header(reader_.columns(), added_, style_);
    destination_.write(concat(destination_.at_start_of_file() ? byte_order_mark : "", header));
  }
  if (first && form_ == Form::npy) destination_.write(npy_header(0, added_.size()));
  destination_.write(results);
  // The header counts rows only once they are written, so NumPy can open the file whenever the run ends.
  if (form_ == Form::npy) destination_.rewrite_start(npy_header(count_, added_.size()));
}

}  // namespace attend::cli
