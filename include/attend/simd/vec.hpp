// The one adapter over Eigen's packets.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/target.hpp"

// Packets are vector types with attributes, and Eigen passes them as template arguments.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"

namespace attend::inline ATTEND_ISA::simd {

namespace eigen = Eigen::internal;

#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
inline constexpr int registers = 32;
#else
inline constexpr int registers = 16;
#endif

/// One register of float or double. Loads and stores convert from and to any real type, need no alignment,
/// and take a count: lanes past it are loaded as zero and are not stored.
template <std::floating_point T>
struct Vec {
  using Packet = typename eigen::packet_traits<T>::type;
  static constexpr Index size = eigen::packet_traits<T>::size;

  Packet raw;

  ATTEND_INLINE static Vec of(T value) { return {eigen::pset1<Packet>(value)}; }
  ATTEND_INLINE static Vec zero() { return of(0); }
  ATTEND_INLINE static Vec lane_indices() { return {eigen::plset<Packet>(0)}; }

  template <class U>
  ATTEND_INLINE static Vec load(const U* from) {
    if constexpr (std::same_as<U, T>) {
      return {eigen::ploadu<Packet>(from)};
    } else if constexpr (casts_packets<U>) {
      using Narrow = typename eigen::packet_traits<U>::type;
      return {eigen::pcast<Narrow, Packet>(eigen::ploadu<Narrow>(from))};
    } else {
      return load_lanes(from, size);
    }
  }

  template <class U>
  ATTEND_INLINE static Vec load(const U* from, Index count) {
    if (count >= size) [[likely]]
      return load(from);
#ifdef ATTEND_AVX512
    if constexpr (std::same_as<T, float> && std::same_as<U, float>) {
      return {_mm512_maskz_loadu_ps(first_lanes(count), from)};
    } else if constexpr (casts_packets<U>) {
      using Narrow = typename eigen::packet_traits<U>::type;
      return {eigen::pcast<Narrow, Packet>(Narrow(_mm256_maskz_loadu_epi16(first_lanes(count), from)))};
    }
#endif
    return load_lanes(from, count);
  }

  template <class U>
  ATTEND_INLINE void store(U* to) const {
    if constexpr (std::same_as<U, T>) {
      eigen::pstoreu(to, raw);
    } else if constexpr (casts_packets<U>) {
      eigen::pstoreu(to, eigen::pcast<Packet, typename eigen::packet_traits<U>::type>(raw));
    } else {
      store_lanes(*this, to, size);
    }
  }

  template <class U>
  ATTEND_INLINE void store(U* to, Index count) const {
    if (count >= size) [[likely]]
      return store(to);
#ifdef ATTEND_AVX512
    if constexpr (std::same_as<T, float> && std::same_as<U, float>) {
      return _mm512_mask_storeu_ps(to, first_lanes(count), raw);
    } else if constexpr (casts_packets<U>) {
      using Narrow = typename eigen::packet_traits<U>::type;
      return _mm256_mask_storeu_epi16(to, first_lanes(count), eigen::pcast<Packet, Narrow>(raw));
    }
#endif
    store_lanes(*this, to, count);
  }

  /// Applies a scalar function to each lane.
  template <class F>
  Vec map(F f) const {
    std::array<T, size> lanes;
    store(lanes.data());
    for (T& lane : lanes) lane = f(lane);
    return load(lanes.data());
  }

  /// Lane i trades places with lane i ^ Distance.
  template <int Distance>
  ATTEND_INLINE Vec swapped() const {
    return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
      return Vec{Packet{raw[I ^ Distance]...}};
    }(std::make_integer_sequence<int, size>());
  }

  /// Each lane moves up by one, and the last of `before` comes in.
  ATTEND_INLINE Vec shifted_up(Vec before) const {
#ifdef ATTEND_AVX512
    if constexpr (std::same_as<T, float>) {
      return {_mm512_castsi512_ps(
          _mm512_alignr_epi32(_mm512_castps_si512(raw), _mm512_castps_si512(before.raw), 15))};
    }
#endif
    std::array<T, 2 * size> lanes;
    before.store(lanes.data());
    store(lanes.data() + size);
    return load(lanes.data() + size - 1);
  }

  /// The largest power of two that is not above a positive lane.
  ATTEND_INLINE Vec power_of_two() const {
    return {eigen::pand(raw, of(std::numeric_limits<T>::infinity()).raw)};
  }

  ATTEND_INLINE T sum() const { return eigen::predux(raw); }
  ATTEND_INLINE T largest() const { return eigen::predux_max(raw); }

  ATTEND_INLINE friend Vec operator+(Vec a, Vec b) { return {eigen::padd(a.raw, b.raw)}; }
  ATTEND_INLINE friend Vec operator-(Vec a, Vec b) { return {eigen::psub(a.raw, b.raw)}; }
  ATTEND_INLINE friend Vec operator/(Vec a, Vec b) { return {eigen::pdiv(a.raw, b.raw)}; }
  ATTEND_INLINE friend Vec min(Vec a, Vec b) { return {eigen::pmin(a.raw, b.raw)}; }
  ATTEND_INLINE friend Vec max(Vec a, Vec b) { return {eigen::pmax(a.raw, b.raw)}; }
  ATTEND_INLINE friend Vec abs(Vec a) { return {eigen::pabs(a.raw)}; }

  ATTEND_INLINE friend Vec floor(Vec a) { return {eigen::pfloor(a.raw)}; }
  ATTEND_INLINE friend Vec sqrt(Vec a) { return {eigen::psqrt(a.raw)}; }

  /// The product is always rounded. Left to itself, g++ fuses it with a sum or not, by the processor that it
  /// tunes for, and two builds for one instruction set would differ in their last bits.
  ATTEND_INLINE friend Vec operator*(Vec a, Vec b) {
    Packet product = eigen::pmul(a.raw, b.raw);
#if defined(EIGEN_VECTORIZE_AVX)
    asm("" : "+v"(product));
#elif defined(EIGEN_VECTORIZE_NEON)
    asm("" : "+w"(product));
#endif
    return {product};
  }

  /// a * b + c
  ATTEND_INLINE friend Vec multiply_add(Vec a, Vec b, Vec c) { return {eigen::pmadd(a.raw, b.raw, c.raw)}; }

  /// a < b ? then : otherwise, in each lane. A NaN is not less.
  ATTEND_INLINE friend Vec if_less(Vec a, Vec b, Vec then, Vec otherwise) {
#ifdef ATTEND_AVX512
    if constexpr (std::same_as<T, float>) {  // Eigen goes through a vector where a mask register will do
      return {_mm512_mask_blend_ps(_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_LT_OQ), otherwise.raw, then.raw)};
    }
#endif
    return {eigen::pselect(eigen::pcmp_lt(a.raw, b.raw), then.raw, otherwise.raw)};
  }

 private:
#ifdef EIGEN_VECTORIZE_AVX
  template <class U>
  static constexpr bool casts_packets =
      std::same_as<T, float> && (std::same_as<U, bfloat16> || std::same_as<U, half>);
#else
  template <class U>
  static constexpr bool casts_packets = false;
#endif

  ATTEND_INLINE static std::uint16_t first_lanes(Index count) {
    return (1U << std::max<Index>(count, 0)) - 1;
  }

  template <class U>
  [[gnu::noinline]] static Vec load_lanes(const U* from, Index count) {
    std::array<T, size> lanes{};
    for (Index i = 0; i < std::min(count, size); ++i) lanes[i] = static_cast<T>(from[i]);
    return load(lanes.data());
  }

  template <class U>
  [[gnu::noinline]] static void store_lanes(Vec values, U* to, Index count) {
    std::array<T, size> lanes;
    values.store(lanes.data());
    for (Index i = 0; i < std::min(count, size); ++i) to[i] = static_cast<U>(lanes[i]);
  }
};

/// As many vectors as a vector has lanes.
template <class T>
using Square = std::array<Vec<T>, Vec<T>::size>;

template <class T>
ATTEND_INLINE void transpose(Square<T>& rows) {
  constexpr int size = Vec<T>::size;
#ifdef ATTEND_AVX512
  if constexpr (std::same_as<T, float>) {
    // Four rounds that each interleave the first half of the rows with the second. Eigen's takes twice as
    // long.
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    ATTEND_UNROLL for (int round = 0; round < 4; ++round) {
      Square<T> next;
      ATTEND_UNROLL for (int i = 0; i < size; ++i) {
        next[i].raw = _mm512_permutex2var_ps(rows[i / 2].raw, i % 2 == 0 ? low : high, rows[i / 2 + 8].raw);
      }
      ATTEND_UNROLL for (int i = 0; i < size; ++i) rows[i] = next[i];
    }
    return;
  }
#endif
  eigen::PacketBlock<typename Vec<T>::Packet, size> block;
  for (int i = 0; i < size; ++i) block.packet[i] = rows[i].raw;
  eigen::ptranspose(block);
  for (int i = 0; i < size; ++i) rows[i].raw = block.packet[i];
}

/// Lane i of the result is the sum of row i.
template <class T>
ATTEND_INLINE Vec<T> row_sums(Square<T> rows) {
#ifdef ATTEND_AVX512
  if constexpr (std::same_as<T, float>) {  // adding neighbours halves the rows in each round
    const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
    ATTEND_UNROLL for (std::size_t left = 8; left > 0; left /= 2) {
      ATTEND_UNROLL for (std::size_t i = 0; i < left; ++i) {
        const __m512 a = rows[2 * i].raw;
        const __m512 b = rows[2 * i + 1].raw;
        rows[i].raw = _mm512_add_ps(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b));
      }
    }
    return rows[0];
  }
#endif
  transpose<T>(rows);
  for (int i = 1; i < Vec<T>::size; ++i) rows[0] = rows[0] + rows[i];
  return rows[0];
}

/// Hides what the compiler knows about a value, at no cost.
ATTEND_INLINE void opaque(auto& value) { asm("" : "+r"(value)); }

/// Keeps a loaded vector in a register, where g++ would load it again for each use and run out of load ports.
template <class T>
ATTEND_INLINE Vec<T> in_register(Vec<T> vector) {
#ifdef EIGEN_VECTORIZE_AVX
  asm("" : "+v"(vector.raw));
#endif
  return vector;
}

/// The same, and such vectors are computed in the order in which the code names them.
template <class T>
ATTEND_INLINE Vec<T> in_order(Vec<T> vector) {
#ifdef EIGEN_VECTORIZE_AVX
  asm volatile("" : "+v"(vector.raw));
#endif
  return vector;
}

/// Keeps an object in memory, so that its registers are free for others.
ATTEND_INLINE void in_memory(auto& object) { asm volatile("" : "+m"(object)); }

/// Asks for the cache line at `address`, which need not be valid.
ATTEND_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }

/// The same for `count` values.
template <class T>
ATTEND_INLINE void prefetch(const T* values, Index count) {
  for (Index i = 0; i < count; i += cache_line / Index{sizeof(T)}) prefetch(values + i);
}

}  // namespace attend::inline ATTEND_ISA::simd

#pragma GCC diagnostic pop
