#include "results/batch_job.hpp"

#include <filesystem>

#include "data/names.hpp"
#include "support/output.hpp"
#include "support/progress.hpp"

namespace attend::cli {
namespace {

Form form_of(const OutputOptions& output) {
  if (is_workbook(output.path) || folded(std::filesystem::path(output.path).extension().string()) == ".gz")
    throw FlagError("--output: ", output.path,
                    " would hold plain text; end the name in .csv, .tsv or .jsonl");
  if (output.json || output.csv) return output.json ? Form::json : Form::table;
  if (output.path.empty()) return Form::people;
  return format_by_extension(output.path) == "jsonl" ? Form::json : Form::table;
}

InputOptions for_form(InputOptions input, Form form) {
  input.keep_cells = form == Form::table;
  return input;
}

}  // namespace

BatchJob::BatchJob(const InputOptions& input, const OutputOptions& output)
    : form_(form_of(output)),
      destination_(output.path.empty() ? "-" : output.path, input),
      reader_(for_form(input, form_)),
      style_{.delimiter = format_by_extension(output.path) == "tsv" ? '\t' : ',',
             .for_file = destination_.is_file()},
      input_name_(input_name(input)) {}

std::string BatchJob::row(const Record& record, const Cells& added) const {
  return csv_row(record.cells.empty() ? std::span(&record.text, 1) : std::span(record.cells), added, style_);
}

void BatchJob::for_each_batch(std::size_t batch_bytes, std::string title,
                              const std::function<std::string(const std::vector<Record>&)>& answer) {
  Progress progress(std::move(title), "texts");
  while (true) {
    const std::vector<Record> batch = reader_.next_batch(batch_bytes);  // freed before the next is read
    if (batch.empty()) return;
    if (const std::string lines = answer(batch); !lines.empty()) {
      if (!destination_.is_file()) progress.erase();
      write(lines);
    }
    count_ += batch.size();
    progress.update(static_cast<double>(count_), reader_.fraction());
  }
}

void BatchJob::finish(std::string_view rest) {
  if (count_ == 0) note(input_name_ + " holds no texts");
  write(rest);
  destination_.finish();
}

void BatchJob::write(std::string_view lines) {
  if (form_ == Form::table && !std::exchange(begun_, true))
    destination_.write(csv_header(reader_.columns(), added_, style_));
  destination_.write(lines);
}

}  // namespace attend::cli
