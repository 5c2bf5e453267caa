#include "results/destination.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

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

/// Such a path stands for a file that the shell has opened, perhaps to add to it.
bool names_a_descriptor(std::string_view path) {
  return path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/") || path == path_of(Stream::error);
}

/// Process numbers come round again, in containers at once, and an earlier run may have left its results.
fs::path unused_temporary(const fs::path& file) {
  for (auto number = os::process_id();; ++number) {
    fs::path temporary = concat(file.string(), '.', number, ".incomplete");
    if (std::error_code absent; !fs::exists(temporary, absent)) return temporary;
  }
}

}  // namespace

Destination::Destination(const std::string& path, const InputOptions& input)
    : target_(path == "-" ? path_of(Stream::output) : path) {
  const fs::path source = !input.texts.empty() ? "" : input.path == "-" ? path_of(Stream::input) : input.path;
  if (is_same_file(target_, source))
    throw FlagError(path == "-" ? "standard output" : path, " is the input; choose another --output");

  std::error_code absent;
  const fs::file_status status = fs::status(target_, absent);
  is_file_ = fs::is_regular_file(status);
  if (path == "-" || path == path_of(Stream::output)) return;
  // Opening also refuses a folder and a read-only file.
  if (fs::exists(status)) device_.emplace(path, Descriptor::Mode::write);
  if (device_ && (!is_file_ || names_a_descriptor(path))) return;
  device_.reset();
  const fs::path file = resolved(target_);
  if (is_inside(file, source))
    throw FlagError(path, " is inside the input folder ", input.path, "; choose another --output");
  file_.emplace(file, unused_temporary(file));
  is_file_ = true;
}

bool Destination::at_start_of_file() const {
  std::error_code no_file;
  return fs::file_size(file_ ? file_->temporary() : target_, no_file) == 0;
}

void Destination::write(std::string_view bytes) {
  if (file_) return file_->write(bytes);
  device_ ? device_->write(bytes) : print(bytes);
}

void Destination::rewrite_start(std::string_view bytes) const {
  if (!file_) throw FileError(target_.string(), " is not a file of its own, so its header cannot be written");
  std::fstream file(file_->temporary(), std::ios::in | std::ios::out | std::ios::binary);
  if (!(file << bytes).flush())
    throw FileError("cannot write ", file_->temporary().string(), ": ", errno_text());
}

void Destination::finish() {
  if (file_) file_->commit();
}

std::optional<fs::path> Destination::keep_unfinished() {
  std::error_code absent;
  if (!file_ || !fs::exists(file_->temporary(), absent) || at_start_of_file()) return std::nullopt;
  file_->keep();
  return file_->temporary();
}

}  // namespace attend::cli
