#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/error.hpp"
#include "attend/io/json.hpp"
#include "attend/io/model_files.hpp"

namespace attend::inline ATTEND_ISA {

static_assert(std::endian::native == std::endian::little, "safetensors data is read in place");

/// The way out of weights in another format.
inline constexpr const char* convert_weights =
    "load the model with Transformers and call save_pretrained(), which writes model.safetensors";

namespace detail {

/// The width of one element, or 0 for a type that is not listed here.
inline Index dtype_bits(std::string_view dtype) {
  static constexpr std::pair<std::string_view, Index> widths[] = {
      {"F32", 32}, {"F16", 16}, {"BF16", 16}, {"F64", 64}, {"C64", 64}, {"I64", 64},
      {"U64", 64}, {"I32", 32}, {"U32", 32},  {"I16", 16}, {"U16", 16}, {"I8", 8},
      {"U8", 8},   {"BOOL", 8}, {"F8", 8},    {"F6", 6},   {"F4", 4}};
  for (const auto& [name, bits] : widths) {
    if (name == dtype.substr(0, dtype.find('_'))) return bits;  // F8_E4M3 is an F8
  }
  return 0;
}

}  // namespace detail

/// A safetensors file whose header has been checked: every tensor's bytes lie inside it and fit its shape.
class Safetensors {
 public:
  static constexpr std::size_t max_rank = 32;

  struct Entry {
    std::string dtype;
    std::vector<Index> shape;
    Index offset = 0, size = 0;  ///< of its bytes in the file, which are little-endian and row-major
  };

  explicit Safetensors(File file) : file_(std::move(file)) {
    const std::string header = header_text();
    data_start_ = prefix + std::ssize(header);
    const Json json = JsonReader("the header of " + file_.name(), RepeatedKeys::refuse)
                          .parse(header, Json::value_t::object);
    for (const auto& [name, value] : json.items()) {
      if (name == "__metadata__") {
        read_metadata(value);
      } else {
        entries_.emplace(name, read_entry(name, value));
      }
    }
    check_tiling();
  }

  const File& file() const { return file_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }

  std::string bytes(const Entry& entry) const { return file_.part(entry.offset, entry.size); }

 private:
  static constexpr Index prefix = sizeof(std::uint64_t);  // it holds the size of the header

  Index data_size() const { return file_.size() - data_start_; }

  template <class... Parts>
  FileError damaged(const Parts&... parts) const {
    return FileError(file_.name(), " is not a valid safetensors file: ", excerpt(concat(parts...)), "; ",
                     fetch_again);
  }

  std::string header_text() const {
    const std::string bytes = file_.part(0, prefix);
    std::uint64_t size = 0;
    file_.refuse_placeholder();
    if (bytes.size() < sizeof size) throw damaged("it has only ", bytes.size(), " bytes");
    std::memcpy(&size, bytes.data(), sizeof size);
    if (std::cmp_greater(size, file_.size() - prefix)) {
      if (bytes.starts_with("PK\3\4") || bytes.starts_with("\x80\2") || bytes.starts_with("GGUF")) {
        throw FileError(file_.name(), " is a ", bytes[0] == 'G' ? "GGUF file" : "PyTorch pickle",
                        " under the name of a safetensors file; ", convert_weights);
      }
      throw damaged("it has ", file_.size(), " bytes, but claims a header of ", size);
    }
    if (size > max_json_bytes)
      throw damaged("its header has ", size, " bytes, and the limit is ", max_json_bytes);
    return file_.part(prefix, static_cast<Index>(size));
  }

  void read_metadata(const Json& json) {
    if (json.is_null()) return;
    if (!json.is_object()) throw damaged("__metadata__ is not an object");
    for (const auto& [key, value] : json.items()) {
      if (!value.is_string()) throw damaged("\"", key, "\" in __metadata__ is not a string");
      metadata_.emplace(key, value.get<std::string>());
    }
  }

  std::vector<Index> read_sizes(const std::string& name, const Json& entry, const char* key) const {
    const auto is_size = [](const Json& size) {
      return size.is_number_unsigned() && detail::holds<Index>(size);
    };
    const auto sizes = entry.find(key);
    if (sizes == entry.end() || !sizes->is_array() || !std::all_of(sizes->begin(), sizes->end(), is_size)) {
      throw damaged("\"", key, "\" of ", name, " is not a list of whole numbers");
    }
    if (sizes->size() > max_rank)
      throw damaged("\"", key, "\" of ", name, " has ", sizes->size(), " sizes, and the limit is ", max_rank);
    std::vector<Index> values;
    for (const Json& size : *sizes) values.push_back(size.get<Index>());
    return values;
  }

  Entry read_entry(const std::string& name, const Json& json) const {
    if (!json.contains("dtype") || !json.at("dtype").is_string()) throw damaged(name, " has no dtype");
    Entry entry{json.at("dtype").get<std::string>(), read_sizes(name, json, "shape")};

    const std::vector<Index> offsets = read_sizes(name, json, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      throw damaged(name, " has the data_offsets ", shape_text(offsets), ", expected [begin, end]");
    }
    if (offsets[1] > data_size()) {
      throw damaged(name, " ends at byte ", offsets[1], " of ", data_size(), ", so the file is cut short");
    }
    entry.offset = data_start_ + offsets[0];
    entry.size = offsets[1] - offsets[0];

    const Index width = detail::dtype_bits(entry.dtype);
    Index bits = std::max<Index>(width, 1);
    for (const Index size : entry.shape) {
      if (size > 0 && bits > std::numeric_limits<Index>::max() / size) {
        throw damaged("the shape ", shape_text(entry.shape), " of ", name, " is too large");
      }
      bits *= size;
    }
    if (width > 0 && (bits % 8 != 0 || bits / 8 != entry.size)) {
      throw damaged(name, " has ", entry.size, " bytes, which is not the size of ", entry.dtype, " ",
                    shape_text(entry.shape));
    }
    return entry;
  }

  /// The tensors cover the data with no hole and no overlap.
  void check_tiling() const {
    std::multimap<std::pair<Index, Index>, std::string_view> by_place;
    for (const auto& [name, entry] : entries_) {
      by_place.emplace(std::pair(entry.offset - data_start_, entry.size), name);
    }
    Index end = 0;
    for (const auto& [place, name] : by_place) {
      if (place.first != end) throw damaged(name, " begins at byte ", place.first, ", expected ", end);
      end += place.second;
    }
    if (end != data_size()) throw damaged(data_size() - end, " bytes follow the last tensor");
  }

  File file_;
  Index data_start_ = 0;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace attend::inline ATTEND_ISA
