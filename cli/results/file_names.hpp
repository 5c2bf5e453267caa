// What the name of an output promises about its contents.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/names.hpp"
#include "data/reader.hpp"

namespace attend::cli {

/// In lower case, and without the dot.
inline std::string ending_of(const std::string& path) {
  return folded(std::filesystem::path(path).extension().string()).erase(0, 1);
}

/// Refuses the name of a format that is not text, since no program for that format could open the file.
inline void refuse_binary_name(const std::string& path, std::string_view way_out) {
  constexpr std::string_view binary =
      " arrow avro db dta duckdb feather h5 hdf hdf5 ipc lance mat msgpack nc orc parq parquet pq rdata rds "
      " sas7bdat sav sqlite sqlite3 tfrecord zarr "                                        // tables
      " bin ckpt faiss gguf joblib npy npz onnx pb pickle pkl pt pth safetensors tflite "  // arrays
      " 7z br bz2 gz gzip lz4 lzma rar tar tgz xz zip zst zstd "                           // archives
      " doc docx numbers ods odt pdf xls xlsb xlsm xlsx gif jpeg jpg png svg webp ";       // documents
  const std::string extension = ending_of(path);
  if (!extension.empty() && binary.contains(' ' + extension + ' '))
    throw FlagError("--output: cannot write ", path, " in the format .", extension, "; ", way_out);
}

}  // namespace attend::cli
