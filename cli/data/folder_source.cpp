// A folder per label and a file per text, as the IMDB archive unpacks.
#include <algorithm>
#include <filesystem>
#include <utility>

#include "data/text_stream.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

/// The sorted names of the folders, or else of the files, in `folder`. Hidden ones are left out.
std::vector<std::string> names_in(const std::filesystem::path& folder, bool folders) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && entry.is_directory() == folders) names.push_back(std::move(name));
  }
  std::sort(names.begin(), names.end());
  return names;
}

class FolderSource final : public Source {
 public:
  explicit FolderSource(const InputOptions& options)
      : root_(options.path), encoding_(options.encoding), keep_cells_(options.keep_cells) {
    const std::vector<std::string> folders = names_in(root_, true), loose = names_in(root_, false);
    for (const std::string& label : folders) {
      if (label == "unsup") continue;  // IMDB's texts with no label
      if (!names_in(root_ / label, true).empty()) {
        throw FileError((root_ / label).string(),
                        " holds folders, so it is no label; give --input the folder ",
                        "whose own folders hold the text files");
      }
      for (std::string& name : names_in(root_ / label, false)) files_.emplace_back(label, std::move(name));
    }
    const bool several_labels = !files_.empty() && files_.front().first != files_.back().first;
    const std::string count = concat(loose.size(), loose.size() == 1 ? " file" : " files");
    if (folders.empty()) {
      for (const std::string& name : loose) files_.emplace_back("", name);
    } else if (!loose.empty() && several_labels) {
      note(concat(options.path, ": left out ", count, " beside the label folders"));
    } else if (!loose.empty()) {
      throw FileError(options.path, " holds both the folder ", folders.front(), " and ", count, ", such as ",
                      loose.front(),
                      "; give --input a folder of only text files, or of one folder for each label");
    }
    if (options.labelled && (files_.empty() || folders.empty()))
      throw FileError(options.path, " has no labels: expected one folder of text files for each label");
  }

  bool read() override {
    if (next_ == files_.size()) return false;
    const auto& [label, name] = files_[next_++];
    Record record{.label = label, .file = (root_ / label / name).string()};
    TextStream stream(record.file, encoding_);
    try {
      while (const auto text = stream.read()) append_text(record.text, *text);
    } catch (const Error& error) {
      throw FileError(record.file, ": ", error.what());
    }
    drop_byte_order_mark(record.text);
    if (keep_cells_) record.cells = {record.file, record.label, record.text};
    records.push_back(std::move(record));
    return true;
  }

  Cells columns() const override { return {"file", "label", "text"}; }

  std::optional<double> fraction() const override {
    return static_cast<double>(next_) / static_cast<double>(std::max<std::size_t>(files_.size(), 1));
  }

 private:
  std::filesystem::path root_;
  std::string encoding_;
  bool keep_cells_;
  std::vector<std::pair<std::string, std::string>> files_;  // label, name
  std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_folder(const InputOptions& options) {
  return std::make_unique<FolderSource>(options);
}

}  // namespace attend::cli
