#include <algorithm>
#include <cstdint>
#include <cstring>

#include "fuzz/target.hpp"

namespace attend::fuzz {

constexpr std::string_view file_mark = "\n=== ";

std::string pack(const Bundle& bundle) {
  std::string input;
  for (const auto& [name, contents] : bundle) input += concat(file_mark, name, '\n', contents);
  return input;
}

Bundle unpack(std::string_view input) {
  Bundle bundle;
  while (input.starts_with(file_mark)) {
    input.remove_prefix(file_mark.size());
    const std::string_view file = input.substr(0, input.find(file_mark));
    input.remove_prefix(file.size());
    if (const std::size_t end = file.find('\n'); end != file.npos)
      bundle[std::string(file.substr(0, end))] = file.substr(end + 1);
  }
  return bundle;
}

std::string without_header_size(std::string_view safetensors_file) {
  std::uint64_t size = 0;
  std::memcpy(&size, safetensors_file.data(), sizeof size);
  return std::string(safetensors_file.substr(sizeof size)).insert(size, "\n");
}

Bundle bundle_of(const std::string& folder, const std::vector<std::string>& parts) {
  Bundle bundle;
  for (const auto& entry : std::filesystem::directory_iterator(fixture(folder))) {
    const std::string name = entry.path().filename().string();
    const auto in_name = [&](const std::string& part) { return name.contains(part); };
    if (std::none_of(parts.begin(), parts.end(), in_name)) continue;
    const File file = File::open(entry.path());
    bundle[name] = file.bytes();
    if (name.ends_with(".safetensors")) bundle[name] = without_header_size(file.bytes());
  }
  return bundle;
}

Unpacked::Unpacked(std::string_view input) {
  for (auto& [name, contents] : unpack(input)) {
    const std::uint64_t size = contents.find('\n');
    if (name.ends_with(".safetensors") && contents.starts_with('{') && size != contents.npos)
      contents.erase(size, 1).insert(0, reinterpret_cast<const char*>(&size), sizeof size);
    files_[name].assign(contents.begin(), contents.end());
  }
}

ModelFiles Unpacked::files() const {
  std::map<std::string, std::string_view> views;
  for (const auto& [name, bytes] : files_) views[name] = {bytes.data(), bytes.size()};
  return ModelFiles::from_memory(views);
}

}  // namespace attend::fuzz
