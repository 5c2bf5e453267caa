#include "hub/cache.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>

#include "support/output.hpp"
#include "support/pending_file.hpp"

namespace attend::cli::hub {
namespace {

namespace fs = std::filesystem;

/// `file`, once its folder exists.
const fs::path& with_folder(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) {
    throw FileError("cannot create ", file.parent_path().string(), ": ", error.message(),
                    "; HF_HOME chooses another place");
  }
  return file;
}

void replace_file(const fs::path& path, std::string_view content) {
  PendingFile file(with_folder(path));
  file.write(content);
  file.commit();
}

}  // namespace

bool is_plain_name(std::string_view text) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  return !text.empty() && text.size() <= 128 && text.front() != '.' &&
         std::all_of(text.begin(), text.end(), allowed);
}

Cache::Cache(const fs::path& root, std::string id) {
  if (const std::size_t slash = id.find('/'); slash != std::string::npos) id.replace(slash, 1, "--");
  folder_ = root / ("models--" + id);
  locks_ = root / ".locks" / folder_.filename();
}

std::optional<std::string> Cache::main_commit() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  return is_plain_name(commit) ? std::optional(commit) : std::nullopt;
}

void Cache::set_main_commit(const std::string& commit) const { replace_file(folder_ / "refs/main", commit); }

bool Cache::has(const std::string& commit, const std::string& file) const {
  return fs::is_regular_file(snapshot(commit) / file);
}

bool Cache::dangles(const std::string& commit, const std::string& file) const {
  return fs::is_symlink(snapshot(commit) / file) && !has(commit, file);
}

bool Cache::known_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

void Cache::mark_absent(const std::string& commit, const std::string& file) const {
  replace_file(folder_ / ".no_exist" / commit / file, "");
}

void Cache::add(const std::string& commit, const std::string& file, const std::string& hash,
                const std::function<void(const Descriptor&)>& complete) const {
  const Descriptor lock(with_folder(locks_ / (hash + ".lock")), Descriptor::Mode::lock);
  if (lock.locked_by_another()) note("waiting for another process that is downloading " + file);
  lock.lock();
  const fs::path blob = folder_ / "blobs" / hash;
  if (!fs::exists(blob)) {
    // What an earlier process left under this name is dropped: after a power cut it may hold anything.
    PendingFile partial(blob, with_folder(blob).string() + ".incomplete");
    complete(partial);
    partial.commit();
  }
  if (has(commit, file)) return;
  const fs::path link = snapshot(commit) / file;
  fs::remove(with_folder(link));  // it may dangle
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
}

}  // namespace attend::cli::hub
