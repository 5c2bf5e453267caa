// AMX's instructions in plain loops, by their definitions in Intel's manual. Where the processor would fault,
// these throw.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "attend/core/index.hpp"

namespace attend::testing {

struct AmxFault : std::logic_error {
  using std::logic_error::logic_error;
};

/// It has the members of `simd::Amx`, and shares no code with it. As in the processor, each thread has its
/// own tiles and its own configuration.
class AmxStandIn {
 public:
  using Config = std::array<std::uint8_t, 64>;

  static bool ask_permission() { return true; }

  static void save_config(void* to) { std::memcpy(to, config.data(), config.size()); }

  static void load_config(const void* from) {
    Config given;
    std::memcpy(given.data(), from, given.size());
    require(given[0] <= 1, "there is no such palette");
    release();
    if (given[0] == 0) return;
    const auto zeros = [&](int begin, int end) {
      return std::count(given.begin() + begin, given.begin() + end, 0) == end - begin;
    };
    require(zeros(2, 16) && zeros(32, 48) && zeros(56, 64), "a reserved byte is not zero");
    for (int tile = 0; tile < 8; ++tile) {
      const auto [rows, bytes] = shape_in(given, tile);
      require(rows <= 16 && bytes <= 64, "a tile is too large");
      require((rows == 0) == (bytes == 0), "a tile has only one of its sizes");
    }
    config = given;
  }

  static void release() { config = {}, tiles = {}; }

  template <int Tile>
  static void zero() {
    configured(Tile);
    tiles[Tile] = {};
    start_row() = 0;
  }

  template <int Tile>
  static void load(const void* from, Index stride) {
    const auto [rows, bytes] = in_words(Tile);
    std::fill(tiles[Tile].begin() + start_row(), tiles[Tile].end(), Row{});
    for (; start_row() < rows; ++start_row())
      std::memcpy(&tiles[Tile][start_row()], static_cast<const char*>(from) + start_row() * stride, bytes);
    start_row() = 0;
  }

  template <int Tile>
  static void stream(const void* from, Index stride) {
    load<Tile>(from, stride);
  }

  template <int Tile>
  static void store(void* to, Index stride) {
    const auto [rows, bytes] = in_words(Tile);
    for (; start_row() < rows; ++start_row())
      std::memcpy(static_cast<char*>(to) + start_row() * stride, &tiles[Tile][start_row()], bytes);
    start_row() = 0;
  }

  /// The words' first and second values are summed apart, and only then added to each other and to the sum.
  template <int Sums, int A, int B>
  static void multiply_bf16() {
    const auto value = [](Word bits) { return flushed(std::bit_cast<float>(bits)); };
    multiply(Sums, A, B, [&](Word sum, const Row& a, const Row& b, int words) {
      float first = 0, second = 0;
      for (int w = 0; w < words; ++w) {
        first = flushed(std::fma(value(a[w] << 16), value(b[w] << 16), first));
        second = flushed(std::fma(value(a[w] & 0xFFFF0000), value(b[w] & 0xFFFF0000), second));
      }
      return std::bit_cast<Word>(flushed(value(sum) + flushed(first + second)));
    });
  }

  template <int Sums, int A, int B>
  static void multiply_int8() {
    multiply(Sums, A, B, [](Word sum, const Row& a, const Row& b, int words) {
      for (int w = 0; w < words; ++w) {
        for (int bit = 0; bit < 32; bit += 8)
          sum += static_cast<std::int8_t>(a[w] >> bit) * static_cast<std::int8_t>(b[w] >> bit);
      }
      return sum;
    });
  }

 private:
  using Word = std::uint32_t;
  using Row = std::array<Word, 16>;

  struct Shape {
    int rows, bytes;
  };

  static inline thread_local Config config{};
  static inline thread_local std::array<std::array<Row, 16>, 8> tiles{};

  static void require(bool rule, const char* fault) {
    if (!rule) throw AmxFault(fault);
  }

  static std::uint8_t& start_row() { return config[1]; }

  static Shape shape_in(const Config& bytes, int tile) {
    return {bytes[48 + tile], bytes[16 + 2 * tile] + 256 * bytes[17 + 2 * tile]};
  }

  static Shape configured(int tile) {
    require(config[0] != 0, "this thread has loaded no configuration");
    require(tile >= 0 && tile < 8 && shape_in(config, tile).rows > 0, "the tile is not configured");
    return shape_in(config, tile);
  }

  static Shape in_words(int tile) {
    const Shape shape = configured(tile);
    require(shape.bytes % 4 == 0, "a row is not whole words");
    require(start_row() < shape.rows, "the start is past the last row");
    return shape;
  }

  static float flushed(float x) { return std::abs(x) < 0x1p-126F ? std::copysign(0.0F, x) : x; }

  /// Each sum becomes `dot(sum, row of a, column of b, words)`.
  template <class Dot>
  static void multiply(int sums, int a, int b, const Dot& dot) {
    require(sums != a && sums != b && a != b, "a tile is named twice");
    start_row() = 0;
    const Shape out = in_words(sums), left = in_words(a), right = in_words(b);
    require(out.rows == left.rows && out.bytes == right.bytes && left.bytes == 4 * right.rows,
            "the shapes do not agree");
    for (int c = 0; c < out.bytes / 4; ++c) {
      Row column{};
      for (int w = 0; w < right.rows; ++w) column[w] = tiles[b][w][c];
      for (int r = 0; r < out.rows; ++r)
        tiles[sums][r][c] = dot(tiles[sums][r][c], tiles[a][r], column, right.rows);
    }
  }
};

}  // namespace attend::testing
