#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "attend/runtime/scratch.hpp"

namespace attend::testing {
namespace {

TEST(ScratchPool, PassesOfManySizesTouchLittleMoreThanTheLargest) {
  constexpr Index page = 4096, row = 784, buffers = 40, most_rows = 1024;
  std::set<std::uintptr_t> pages;
  for (const Index rows : {100, 200, 400, 600, 1024, 300, 700, 1000}) {
    std::vector<Scratch<char>> pass;
    for (Index i = 0; i < buffers; ++i) {
      const auto start = reinterpret_cast<std::uintptr_t>(pass.emplace_back(rows * row).data());
      for (Index at = 0; at < rows * row; at += page) pages.insert((start + at) / page);
    }
  }
  EXPECT_LT(std::ssize(pages) * page, buffers * most_rows * row * 11 / 10);
}

TEST(ScratchPool, PiecesAreAlignedNeverOverlapAndAllComeBack) {
  const char* first = Scratch<char>(1).data();
  std::mt19937 random(1);
  std::vector<std::pair<Scratch<char>, Index>> held(50);
  for (int i = 0; i < 2000; ++i) {
    const Index size = 1 + static_cast<Index>(random() % (1U << random() % 21));
    Scratch<char> piece(size);
    const auto start = reinterpret_cast<std::intptr_t>(piece.data());
    ASSERT_EQ(start % cache_line, 0);
    for (const auto& [other, other_size] : held) {
      const auto other_start = reinterpret_cast<std::intptr_t>(other.data());
      ASSERT_TRUE(start + size <= other_start || other_start + other_size <= start);
    }
    held[random() % held.size()] = {std::move(piece), size};
  }
  held.clear();
  EXPECT_EQ(Scratch<char>(1 << 20).data(), first);
}

TEST(ScratchPool, APieceOutlivesItsThread) {
  Scratch<int> piece;
  std::thread([&] {
    piece = Scratch<int>(1000);
    std::fill_n(piece.data(), 1000, 7);
  }).join();
  EXPECT_EQ(std::count(piece.data(), piece.data() + 1000, 7), 1000);
}

TEST(ScratchPool, KeepsALargePassOnlyWhileAPieceIsInUse) {
  detail::ScratchPool pool;
  constexpr Index large = 2 * detail::ScratchPool::kept_bytes, small = Index{40} << 20;
  std::byte* held = pool.take(cache_line);
  for (const Index bytes : {small, large}) pool.give(pool.take(bytes), bytes);
  EXPECT_GT(pool.size(), large);
  pool.give(held, cache_line);
  EXPECT_LE(pool.size(), detail::ScratchPool::kept_bytes);
  EXPECT_GT(pool.size(), small);
}

}  // namespace
}  // namespace attend::testing
