// What the fuzz targets share. scripts/fuzz builds and runs them.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "attend/io/model_files.hpp"

namespace attend::fuzz {

/// `run` may return or throw an attend::Error. Anything else is a finding.
struct Target {
  void (*run)(std::string_view input);
  std::vector<std::string> (*seeds)();
};

extern const Target safetensors, config, checkpoint, tokenizer, charsmap, text;

inline void require(bool holds, const char* invariant) {
  if (holds) return;
  std::cerr << "Broken invariant: " << invariant << '\n';
  std::abort();
}

inline std::filesystem::path fixture(const std::string& name) {
  return std::filesystem::path(ATTEND_FIXTURES) / name;
}

/// Contents by file name, which one input holds several of. So that a header can change its size, a
/// safetensors file is kept as its header, a line feed and its data.
using Bundle = std::map<std::string, std::string>;

std::string pack(const Bundle& bundle);
Bundle unpack(std::string_view input);

/// The files of a fixture whose names have one of the `parts`.
Bundle bundle_of(const std::string& folder, const std::vector<std::string>& parts);
std::string without_header_size(std::string_view safetensors_file);

/// An input's files as they would be on disk, each in an allocation that ends where it does.
class Unpacked {
 public:
  explicit Unpacked(std::string_view input);
  ModelFiles files() const;

 private:
  std::map<std::string, std::vector<char>> files_;
};

}  // namespace attend::fuzz
