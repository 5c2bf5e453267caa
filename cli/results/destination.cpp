#include "results/destination.hpp"

#include <algorithm>
#include <filesystem>

#include "support/output.hpp"

namespace attend::cli {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::is_regular_file(a, absent) && fs::equivalent(a, b, absent);
}

/// With no link and no "..". The file need not exist, but its folder must.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::absolute(path, error);
  if (!error) real = fs::weakly_canonical(real, error);
  if (!error && !fs::is_directory(real.parent_path(), error) && !error)
    error = std::make_error_code(std::errc::not_a_directory);
  if (error) throw FileError("cannot write ", path.string(), ": ", error.message());
  return real;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  std::error_code absent;
  if (!fs::is_directory(folder, absent)) return false;
  const fs::path outer = fs::canonical(folder);
  return std::mismatch(outer.begin(), outer.end(), file.begin(), file.end()).first == outer.end();
}

}  // namespace

Destination::Destination(const std::string& path, const InputOptions& input) {
  const fs::path target = path == "-" ? path_of(Stream::output) : path;
  const fs::path source = !input.texts.empty() ? "" : input.path == "-" ? path_of(Stream::input) : input.path;
  if (is_same_file(target, source))
    throw FlagError(path == "-" ? "standard output" : path, " is the input; choose another --output");

  std::error_code absent;
  const fs::file_status status = fs::status(target, absent);
  is_file_ = fs::is_regular_file(status);
  if (path == "-" || path == path_of(Stream::output)) return;
  // Opening also refuses a folder and a read-only file.
  if (fs::exists(status)) device_.emplace(path, Descriptor::Mode::write);
  if (device_ && !is_file_) return;
  device_.reset();
  const fs::path file = resolved(target);
  if (is_inside(file, source))
    throw FlagError(path, " is inside the input folder ", input.path, "; choose another --output");
  file_.emplace(file);
  is_file_ = true;
}

void Destination::write(std::string_view bytes) const {
  if (is_stdout()) return print(bytes);
  (file_ ? *file_ : *device_).write(bytes);
}

void Destination::finish() {
  if (file_) file_->commit();
}

}  // namespace attend::cli
