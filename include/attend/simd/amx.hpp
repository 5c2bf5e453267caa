// Intel's AMX: eight tile registers that each hold a matrix, and their products.
#pragma once

#include <array>
#include <cstdint>

#include "attend/runtime/processor.hpp"
#include "attend/runtime/system.hpp"
#include "attend/simd/vec.hpp"

namespace attend::inline ATTEND_ISA::simd {

/// The shapes of a thread's tiles, as the processor reads them. Palette 0 means that they are not in use.
struct alignas(64) TileConfig {
  std::uint8_t palette = 0, start_row = 0;
  std::array<std::uint8_t, 14> reserved{};
  std::array<std::uint16_t, 16> row_bytes{};
  std::array<std::uint8_t, 16> rows{};
};
static_assert(sizeof(TileConfig) == 64);

#ifdef ATTEND_AMX
inline constexpr bool has_amx = true;

// These are not g++'s intrinsics, because those do not say that a load reads memory, and so let it drop the
// stores before one. The compiler does not know the tiles, and only `volatile` keeps their uses in order.
#define ATTEND_TILE_LOAD(name)                                                                         \
  asm volatile(name " {(%0,%1,1), %%tmm%c2|tmm%c2, [%0+%1]}" ::"r"(from), "r"(stride_bytes), "n"(Tile) \
               : "memory")
#define ATTEND_TILE_PRODUCT(name) \
  asm volatile(name " {%%tmm%c2, %%tmm%c1, %%tmm%c0|tmm%c0, tmm%c1, tmm%c2}" ::"n"(Sums), "n"(A), "n"(B))

struct Amx {
  static bool ask_permission() {
    constexpr auto needs = processor::named({"amx-tile", "amx-int8", "amx-bf16"});
    return (processor::usable() & needs) == needs && os::allow_amx();
  }

  ATTEND_INLINE static void save_config(TileConfig* to) {
    asm volatile("sttilecfg {(%0)|[%0]}" ::"r"(to) : "memory");
  }
  ATTEND_INLINE static void load_config(const TileConfig* from) {
    asm volatile("ldtilecfg {(%0)|[%0]}" ::"r"(from) : "memory");
  }
  ATTEND_INLINE static void release() { asm volatile("tilerelease"); }

  template <int Tile>
  ATTEND_INLINE static void zero() {
    asm volatile("tilezero {%%tmm%c0|tmm%c0}" ::"n"(Tile));
  }
  template <int Tile>
  ATTEND_INLINE static void load(const void* from, Index stride_bytes) {
    ATTEND_TILE_LOAD("tileloadd");
  }
  /// The same for what need not stay in the first-level cache.
  template <int Tile>
  ATTEND_INLINE static void stream(const void* from, Index stride_bytes) {
    ATTEND_TILE_LOAD("tileloaddt1");
  }
  template <int Tile>
  ATTEND_INLINE static void store(void* to, Index stride_bytes) {
    asm volatile("tilestored {%%tmm%c2, (%0,%1,1)|[%0+%1], tmm%c2}" ::"r"(to), "r"(stride_bytes), "n"(Tile)
                 : "memory");
  }

  /// Sums[r][c] += A[r][w] * B[w][c] over the words w, which hold two bfloat16 or four signed bytes.
  template <int Sums, int A, int B>
  ATTEND_INLINE static void multiply_bf16() {
    ATTEND_TILE_PRODUCT("tdpbf16ps");
  }
  template <int Sums, int A, int B>
  ATTEND_INLINE static void multiply_int8() {
    ATTEND_TILE_PRODUCT("tdpbssd");
  }
};

#undef ATTEND_TILE_LOAD
#undef ATTEND_TILE_PRODUCT
#else
inline constexpr bool has_amx = false;
struct Amx;
#endif

/// Asks for a cache line, but only as far as the second level.
ATTEND_INLINE void prefetch_to_second_level(const void* address) { __builtin_prefetch(address, 0, 2); }

}  // namespace attend::inline ATTEND_ISA::simd
