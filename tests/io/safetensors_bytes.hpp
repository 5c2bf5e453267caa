// Makes safetensors files for tests, sound or damaged.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "attend/io/json.hpp"

namespace attend::testing {

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  const auto* begin = reinterpret_cast<const char*>(values.data());
  return {begin, begin + values.size() * sizeof(T)};
}

inline std::string safetensors_bytes(const std::string& header, const std::string& data) {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

struct RawTensor {
  std::string dtype;
  std::vector<Index> shape;
  std::string bytes;
};
using RawTensors = std::map<std::string, RawTensor>;

/// The data starts at an odd offset, which the format allows and the sanitizer would catch a reader out on.
inline std::string safetensors_bytes(const RawTensors& tensors) {
  Json header = Json::object();
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    const Json offsets = {data.size(), data.size() + tensor.bytes.size()};
    header[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", offsets}};
    data += tensor.bytes;
  }
  const std::string text = header.dump();
  return safetensors_bytes(text.size() % 2 == 0 ? text + " " : text, data);
}

}  // namespace attend::testing
