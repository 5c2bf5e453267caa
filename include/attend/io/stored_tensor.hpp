#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "attend/backend/parameter.hpp"
#include "attend/cpu/dispatch.hpp"
#include "attend/io/holes.hpp"
#include "attend/io/safetensors.hpp"

namespace attend::inline ATTEND_ISA {

/// One tensor of a safetensors file.
struct StoredTensor {
  File file;
  std::string name;
  Safetensors::Entry entry;

  /// A matrix of T, with the last axis as columns. It keeps the file open. A weight that is all zeros is
  /// refused at once, and one with a hole when those rows are read.
  template <Real T>
  Parameter<T> parameter() const {
    if (entry.dtype == "F32") return converted<float, std::uint32_t, T>();
    if (entry.dtype == "F16") return converted<half, std::uint16_t, T>();
    if (entry.dtype == "BF16") return converted<bfloat16, std::uint16_t, T>();
    if (entry.dtype == "F64") return converted<double, std::uint64_t, T>();
    throw FileError(file.name(), ": ", name, " has the type ", excerpt(entry.dtype),
                    ", expected F32, F16, BF16 or F64; use a checkpoint that is not quantized");
  }

 private:
  Index columns() const { return entry.shape.empty() ? 1 : entry.shape.back(); }
  Index rows() const {
    Index count = 1;
    for (std::size_t axis = 0; axis + 1 < entry.shape.size(); ++axis) count *= entry.shape[axis];
    return count;
  }

  /// A bias may have any zeros, and so may the token types of a model that does not use them.
  bool needs_values() const {
    return entry.size > 0 && name.ends_with(".weight") && !name.ends_with("token_type_embeddings.weight");
  }

  [[noreturn]] void refuse_zeros(const char* how) const {
    throw FileError(file.name(), " is damaged: ", name, how, ", as a download that was cut leaves it; ",
                    fetch_again);
  }

  template <Real Stored, class Word, Real T>
  Parameter<T> converted() const {
    if (needs_values() && HoleFinder<Word>{file, entry.offset, rows(), columns()}.is_all_zeros())
      refuse_zeros(" is all zeros");
    return {rows(), columns(),
            [*this](Index first, Index count, T* out) { read_rows<Stored, Word>(first, count, out); }};
  }

  template <Real Stored, Real T>
  static void convert(const Stored* from, Index size, T* to) {
    if constexpr (std::same_as<T, Wide<Stored>>) {
      cpu::row_kernels<Stored>().widen({to, {1, size}}, {from, {1, size}});
    } else {
      for (Index i = 0; i < size; ++i) to[i] = static_cast<T>(static_cast<Wide<Stored>>(from[i]));
    }
  }

  template <Real Stored, class Word, Real T>
  void read_rows(Index first, Index count, T* out) const {
    constexpr Index width = sizeof(Stored);
    const HoleFinder<Word> holes{file, entry.offset, rows(), columns()};
    const Index start = entry.offset + first * columns() * width, values = count * columns();
    bool suspect = false;
    const auto fetch = [&](Index from, Index size, Stored* to) {
      const std::span bytes(reinterpret_cast<char*>(to), size * width);
      file.read(start + from * width, bytes);
      suspect = suspect || holes.suspects(bytes);
    };
    if constexpr (std::same_as<Stored, T>) {
      fetch(0, values, out);
    } else {
      std::array<Stored, 65536 / width> buffer;
      for (Index done = 0, size = 0; done < values; done += size) {
        size = std::min(values - done, std::ssize(buffer));
        fetch(done, size, buffer.data());
        convert(buffer.data(), size, out + done);
      }
    }
    if (suspect && needs_values() && holes.finds(first, count)) refuse_zeros(" has a long run of zeros");
  }
};

/// Reads a few rows from all over a table that is otherwise read on demand, so a large hole is found at once.
inline void probe_table(const Parameter<>& table) {
  const Index probes = std::min<Index>(table.rows, 64);
  std::vector<float> row(table.columns);
  for (Index i = 1; i <= probes; ++i) table.read(table.rows * i / probes - 1, 1, row.data());
}

}  // namespace attend::inline ATTEND_ISA
