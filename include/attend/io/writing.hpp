// Writing files: safetensors straight from the tensors' memory, and replacing a file in one step.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/cpu/sum.hpp"
#include "attend/io/pending_file.hpp"
#include "attend/io/safetensors.hpp"

namespace attend::inline ATTEND_ISA {

/// A file's contents, as pieces of memory that follow one another.
using Pieces = std::vector<std::string_view>;

inline std::string joined(const Pieces& pieces) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  std::string whole;
  whole.reserve(size);
  for (const std::string_view piece : pieces) whole += piece;
  return whole;
}

/// Lays tensors out as a safetensors file. It copies none, so they must live until the file is written.
class SafetensorsWriter {
 public:
  explicit SafetensorsWriter(const std::map<std::string, std::string>& metadata = {{"format", "pt"}})
      : entries_{{"__metadata__", metadata}} {}

  /// `values` are row-major. Add doubles before floats, and every tensor is aligned.
  /// Values that are not finite are refused, so that a run which diverged never replaces a good file.
  template <class T>
    requires std::same_as<T, float> || std::same_as<T, double>
  void add(const std::string& name, const std::vector<Index>& shape, const T* values) {
    if (entries_.contains(name)) throw ArgumentError("SafetensorsWriter: got ", name, " twice");
    std::size_t bytes = sizeof(T);
    for (const Index size : shape) bytes *= static_cast<std::size_t>(size);
    const std::string_view piece(reinterpret_cast<const char*>(values), bytes);
    if (!cpu::all_finite(values, static_cast<Index>(bytes / sizeof(T)))) {
      throw Error("the tensor ", name, " has values that are not finite: the model was damaged, or its ",
                  "training diverged and needs a lower learning rate");
    }
    entries_[name] = {{"dtype", std::same_as<T, float> ? "F32" : "F64"},
                      {"shape", shape},
                      {"data_offsets", {end_, end_ + bytes}}};
    end_ += bytes;
    pieces_.push_back(piece);
  }

  void add_metadata(const std::string& key, const std::string& value) {
    entries_["__metadata__"][key] = value;
  }

  /// The bytes of each tensor so far.
  std::span<const std::string_view> tensors() const { return std::span(pieces_).subspan(1); }

  /// The whole file. Valid until the next call, and while this object lives.
  const Pieces& pieces() {
    std::string json = entries_.dump();
    json.resize(round_up(std::ssize(json), 8), ' ');
    const std::uint64_t size = json.size();
    header_ = std::string(reinterpret_cast<const char*>(&size), sizeof size) + json;
    pieces_.front() = header_;
    return pieces_;
  }

 private:
  Json entries_;
  std::string header_;
  Pieces pieces_{""};  // the header goes first
  std::size_t end_ = 0;
};

/// Returns once the contents are on the disk.
inline void write_file(const std::filesystem::path& path, const Pieces& contents) {
  os::NewFile file(path);
  for (const std::string_view piece : contents) file.write(piece);
  file.finish();
}

/// Leaves `path` with either its old contents or all of the new ones. They pass through PATH.partial, so the
/// next call clears what a killed one left.
inline void replace_file(const std::filesystem::path& path, const Pieces& contents) {
  PendingFile file(path, std::filesystem::path(path) += ".partial");
  for (const std::string_view piece : contents) file.write(piece);
  file.commit();
}

}  // namespace attend::inline ATTEND_ISA
