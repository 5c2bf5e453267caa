#include "hub/cache.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <map>
#include <random>
#include <utility>

#include "attend/io/json.hpp"
#include "hub/hash.hpp"
#include "hub/settings.hpp"
#include "support/output.hpp"
#include "support/posix.hpp"

namespace attend::cli::hub {
namespace {

namespace fs = std::filesystem;

/// `file`, once its folder exists.
fs::path with_folder(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) {
    throw FileError("cannot create ", file.parent_path().string(), ": ", error.message(),
                    "; HF_HOME chooses another place");
  }
  return file;
}

/// Process ids repeat among the machines and containers that share a cache, so the name is random.
fs::path temporary_for(const fs::path& file) {
  return concat(with_folder(file).string(), '.', std::random_device()(), ".incomplete");
}

/// Writes a record that only saves requests, so a cache that cannot take it is no fault.
void try_to_record(const fs::path& file, std::string_view contents) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  if (!fs::exists(file, ignored)) std::ofstream(file) << contents;
}

/// The lock only saves a second download. Where it cannot be had, as without flock, the work goes on.
void wait_for_lock(std::optional<Descriptor>& lock, const fs::path& path, const std::string& file) try {
  lock.emplace(with_folder(path).string(), Descriptor::Mode::lock);
  std::error_code ignored;
  fs::permissions(path, fs::perms{0664}, ignored);  // so that the rest of a group can take it
  if (lock->locked_by_another()) note("waiting for another process that is downloading " + file);
  lock->lock();
} catch (const FileError&) {
  lock.reset();
}

bool can_link_beside(const fs::path& file) {
  const fs::path probe = temporary_for(file);
  std::error_code error;
  fs::create_symlink(".", probe, error);
  return !error && fs::remove(probe);
}

/// The large temporary files of other downloads of `blob`, with their sizes.
std::map<fs::path, std::uintmax_t> unfinished(const fs::path& blob) {
  std::map<fs::path, std::uintmax_t> sizes;
  for (const auto& entry : fs::directory_iterator(with_folder(blob).parent_path())) {
    if (!entry.path().string().starts_with(blob.string() + '.') || entry.path().extension() != ".incomplete")
      continue;
    std::error_code gone;
    if (const auto size = entry.file_size(gone); !gone && size > 1'000'000) sizes[entry.path()] = size;
  }
  return sizes;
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
}

std::optional<std::string> Cache::commit_of(const std::string& revision) const {
  if (is_hash(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_plain_name(commit) ? std::optional(commit) : std::nullopt;
}

void Cache::set_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const fs::path path = folder_ / "refs" / revision;
  PendingFile file(path, temporary_for(path));
  file.write(commit);
  file.commit();
}

Snapshot::Snapshot(const Cache& cache, std::string commit)
    : model_(cache.folder_), commit_(std::move(commit)) {
  const fs::path path = model_ / "trees" / (commit_ + ".json");
  if (std::error_code ignored; !fs::exists(path, ignored)) return;
  try {
    const Config tree(File::open(path));
    if (tree.get<Index>("format_version") != 1) return;
    const Config files = tree.section("files");
    for (const auto& item : files.json().items()) (listed_ ? *listed_ : listed_.emplace()).insert(item.key());
  } catch (const FileError&) {
    listed_.reset();  // a list that is damaged, or that only its owner may read, says nothing
  }
}

fs::path Snapshot::marker(const std::string& file, Absence absence) const {
  constexpr std::array folders{".no_exist", ".attend/unlisted", ".attend/doubtful"};
  return model_ / folders[static_cast<std::size_t>(absence)] / commit_ / file;
}

Snapshot::State Snapshot::state(const std::string& file) const {
  if (has(file)) return State::cached;
  if (fs::is_symlink(folder() / file)) return State::exists;
  if (listed_) return listed_->contains(file) ? State::exists : State::absent;
  const auto marked = [&](Absence absence) { return fs::exists(marker(file, absence)); };
  if (marked(Absence::stated) || marked(Absence::unlisted)) return State::absent;
  return marked(Absence::doubtful) ? State::doubtful : State::unknown;
}

void Snapshot::mark(const std::string& file, Absence absence) const {
  try_to_record(marker(file, absence), "");
}

void Snapshot::add(const std::string& file, const std::string& etag,
                   const std::function<void(PendingFile&)>& write) const {
  const fs::path root = model_.parent_path(), blob = model_ / "blobs" / etag, link = folder() / file;
  try_to_record(root / "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");  // backups skip it
  std::optional<Descriptor> lock;
  wait_for_lock(lock, root / ".locks" / model_.filename() / (etag + ".lock"), file);
  if (has(file)) return;

  const bool links = !disabled("SYMLINKS") && can_link_beside(blob);
  if (!links || !fs::exists(blob) || !agrees_with_etag(blob, etag)) {
    const auto others = unfinished(blob);
    PendingFile partial(links ? blob : with_folder(link), temporary_for(blob));
    write(partial);
    partial.commit();
    // Those that have not grown meanwhile were left by processes that were killed.
    std::error_code ignored;
    for (const auto& [path, size] : others) {
      if (fs::file_size(path, ignored) == size) fs::remove(path, ignored);
    }
  }
  if (!links) return;
  const fs::path temporary = temporary_for(blob);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), temporary);
  fs::rename(temporary, with_folder(link));
}

}  // namespace attend::cli::hub
