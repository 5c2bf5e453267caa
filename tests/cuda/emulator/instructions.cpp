#include "instructions.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bitset>
#include <cstring>
#include <vector>

#include "blocks.hpp"
#include "tiles.hpp"

namespace attend::emulator {
namespace {

/// Operations that were started, in committed groups.
template <class Operation>
struct Groups {
  std::vector<Operation> started;
  std::vector<std::size_t> ends;
  std::size_t finished = 0;

  void commit() { ends.push_back(started.size()); }
  void clear() { started.clear(), ends.clear(), finished = 0; }

  /// What is not finished of all but the latest `pending` groups.
  std::span<const Operation> take_due(std::size_t pending) {
    if (ends.size() <= pending || ends[ends.size() - 1 - pending] <= finished) return {};
    const std::size_t first = finished;
    finished = ends[ends.size() - 1 - pending];
    return {started.data() + first, finished - first};
  }
};

struct Copy {
  std::uint32_t to;
  const void* from;  ///< null for zeros
};

struct UnderWay {
  Groups<Copy> copies;
  std::size_t published = 0;  ///< of the copies
  Groups<GroupProduct> products;
  bool fenced = false;
};

UnderWay under_way[most_threads];
bool any_under_way = false;
std::bitset<(shared_base + most_shared_bytes) / 16> unpublished;

UnderWay& mine() {
  any_under_way = true;
  return under_way[thread_rank()];
}

/// 16 bytes of shared memory.
std::uint16_t* piece_at(std::uint32_t address) {
  const std::span<char> memory = block_memory();
  require(address % 16 == 0, "a shared address is not a multiple of 16");
  require(address >= shared_base && address - shared_base + 16 <= memory.size(),
          "a shared address is out of range");
  return reinterpret_cast<std::uint16_t*>(memory.data() + (address - shared_base));
}

template <class Operands>
Operands& of_lane(void* const* lanes, int lane) {
  require(lanes[lane] != nullptr, "divergent warp: an instruction needs a lane that has returned");
  return *static_cast<Operands*>(lanes[lane]);
}

struct Shuffle {
  std::uint32_t given;
  int from;
  std::uint32_t taken;
};

void shuffle_lanes(void* const* lanes) {
  for (int lane = 0; lane < warp_size; ++lane) {
    if (auto* own = static_cast<Shuffle*>(lanes[lane])) own->taken = of_lane<Shuffle>(lanes, own->from).given;
  }
}

struct MatrixLoad {
  std::uint32_t* to;
  std::uint32_t address;
};

template <bool Transposed>
void load_for_lanes(void* const* lanes) {
  const std::uint16_t* rows[warp_size];
  for (int lane = 0; lane < warp_size; ++lane)
    rows[lane] = piece_at(of_lane<MatrixLoad>(lanes, lane).address);
  for (int lane = 0; lane < warp_size; ++lane)
    take_pieces(lane, rows, Transposed, of_lane<MatrixLoad>(lanes, lane).to);
}

void multiply_lanes(void* const* lanes) {
  const float* value_of = values_of(of_lane<WarpProduct>(lanes, 0).type);
  LeftTile a;
  RightTile b;
  for (int lane = 0; lane < warp_size; ++lane) {
    const auto& own = of_lane<WarpProduct>(lanes, lane);
    a.set_lane(lane, own.a, value_of), b.set_lane(lane, own.b, value_of);
  }
  const ProductTile d(a, b);
  for (int lane = 0; lane < warp_size; ++lane) {
    const auto& own = of_lane<WarpProduct>(lanes, lane);
    d.give_lane(lane, own.upper, own.lower, true);
  }
}

/// A described matrix is lines of 128 bytes, in runs of eight that are the stride offset apart. A line is one
/// row or column's terms, or if the matrix is transposed one term of 64 columns. The leading offset has no
/// part at these sizes. The swizzle flips the bits 4 to 6 of an address by the bits 7 to 9.
const std::uint16_t* described_piece(std::uint64_t descriptor, int line, int piece) {
  require(descriptor >> 62 == 1 && (descriptor >> 49 & 7) == 0,
          "only the 128-byte swizzle with no base offset is emulated");
  const std::uint32_t start = (descriptor & 0x3fff) << 4, stride = (descriptor >> 32 & 0x3fff) << 4;
  require((start >> 7 & 7) == 0, "a matrix that starts within a swizzle's pattern needs a base offset");
  std::uint32_t address = start + line / 8 * stride + line % 8 * 128 + piece * 16;
  address ^= (address >> 7 & 7) << 4;
  const std::uint16_t* found = piece_at(address);
  require(!unpublished[address / 16], "a product reads a copy that no proxy fence has published");
  return found;
}

using Due = std::span<const GroupProduct>;

/// Warp w of a group has the rows from 16 w.
void multiply_group_lanes(void* const* lanes) {
  const Due due = of_lane<Due>(lanes, 0);
  const int first_row = thread_rank() / warp_size % 4 * 16;
  for (int lane = 0; lane < warp_size; ++lane)
    require(of_lane<Due>(lanes, lane).size() == due.size(),
            "divergent warp: lanes started different products");
  for (std::size_t i = 0; i < due.size(); ++i) {
    const GroupProduct& product = due[i];
    const float* value_of = values_of(product.type);
    float (*sums[warp_size])[16];
    LeftTile a;
    for (int lane = 0; lane < warp_size; ++lane) {
      const GroupProduct& own = of_lane<Due>(lanes, lane)[i];
      require(own.a == product.a && own.b == product.b && own.add == product.add,
              "divergent warp: lanes gave a product different operands");
      sums[lane] = own.d;
      if (own.a_registers) {
        a.set_lane(lane, own.a_registers, value_of);
      } else {
        widen(described_piece(own.a, first_row + lane / 2, lane % 2), value_of,
              &a.values[lane / 2][lane % 2 * 8], 1);
      }
    }
    for (int n = 0; n < 8; ++n) {
      RightTile b;
      for (int j = 0; j < 16; ++j) {
        if (product.b_transposed) {
          widen(described_piece(product.b, j, n), value_of, b.values[j], 1);
        } else {
          widen(described_piece(product.b, 8 * n + j / 2, j % 2), value_of, &b.values[j % 2 * 8][j / 2], 8);
        }
      }
      const ProductTile d(a, b);
      for (int lane = 0; lane < warp_size; ++lane)
        d.give_lane(lane, sums[lane][0] + 2 * n, sums[lane][1] + 2 * n, product.add);
    }
  }
}

template <class T, class Raw>
const float* table_of() {
  static float table[1 << 16];
  for (int bits = 0; bits < 1 << 16; ++bits) table[bits] = T(Raw{static_cast<unsigned short>(bits)});
  return table;
}

}  // namespace

const float* values_of(Narrow type) {
  static const float* const tables[] = {table_of<__nv_bfloat16, __nv_bfloat16_raw>(),
                                        table_of<__half, __half_raw>()};
  return tables[static_cast<int>(type)];
}

std::uint32_t shuffle(unsigned mask, std::uint32_t bits, int from, int line) {
  require(mask == ~0U, "only shuffles of a whole warp are emulated");
  Shuffle own{bits, from & (warp_size - 1), 0};
  meet_warp(shuffle_lanes, &own, line);
  return own.taken;
}

void copy_async(std::uint32_t to, const void* from, bool real) {
  require(reinterpret_cast<std::uintptr_t>(from) % 16 == 0,
          "the source of a copy is not at a multiple of 16");
  std::memset(piece_at(to), nan_byte, 16);
  mine().copies.started.push_back({to, real ? from : nullptr});
}

void commit_copies() { mine().copies.commit(); }

void wait_for_copies(int pending) {
  static constexpr char zeros[16] = {};
  for (const Copy& copy : mine().copies.take_due(pending)) {
    std::memcpy(piece_at(copy.to), copy.from ? copy.from : zeros, 16);
    unpublished[copy.to / 16] = true;
  }
}

void publish_copies() {
  for (UnderWay& own = mine(); own.published < own.copies.finished; ++own.published)
    unpublished[own.copies.started[own.published].to / 16] = false;
}

void load_matrices(std::uint32_t* to, std::uint32_t address, bool transposed) {
  MatrixLoad own{to, address};
  meet_warp(transposed ? load_for_lanes<true> : load_for_lanes<false>, &own);
}

void multiply(WarpProduct product) { meet_warp(multiply_lanes, &product); }

void begin_products() { mine().fenced = true; }

void multiply_async(const GroupProduct& product) {
  require(mine().fenced, "a product has no fence after the last use of registers");
  mine().products.started.push_back(product);
}

void commit_products() { mine().products.commit(); }

void wait_for_products(int pending) {
  mine().fenced = false;
  if (Due due = mine().products.take_due(pending); !due.empty()) meet_warp(multiply_group_lanes, &due);
}

void end_block() {
  if (!any_under_way) return;
  const unsigned count = (blockDim.x * blockDim.y * blockDim.z + 127) / 128 * 128;
  for (unsigned rank = count; rank-- > 0;) {
    UnderWay& own = under_way[rank];
    require(own.products.finished == own.products.started.size(),
            "a thread returned with a product under way");
    require(own.products.finished == under_way[rank / 128 * 128].products.finished,
            "divergent warpgroup: its warps made different numbers of products");
    own.copies.clear(), own.products.clear();
    own.published = 0, own.fenced = false;
  }
  unpublished.reset();
  any_under_way = false;
}

}  // namespace attend::emulator
