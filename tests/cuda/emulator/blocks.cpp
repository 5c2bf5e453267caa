// The threads that may run are on a stack. Lanes that a warp's instruction releases go on top, so a warp runs
// all the way to the next barrier before another begins, which is when a missing barrier does most harm.
#include "blocks.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "emulator.hpp"
#include "fiber.hpp"

namespace attend::emulator {
namespace {

void run_threads();

struct Thread {
  Fiber fiber{run_threads};
  uint3 index{};
  int rank = 0;
};

/// Where the threads of a warp or of the block wait for each other.
struct Meeting {
  int alive = 0, waiting = 0, line = 0;

  void join(int from_line, const char* problem) {
    if (waiting++ == 0) line = from_line;
    require(line == from_line, problem);
  }
  bool is_complete() const { return waiting > 0 && waiting == alive; }
};

struct Warp : Meeting {
  std::uint32_t living = 0;  ///< a bit for each lane
  WarpInstruction instruction = nullptr;
  void* operands[warp_size] = {};
};

Fiber host;
Thread* threads[most_threads];  // made when first needed, and kept
Thread* running = nullptr;
Thread* ready[most_threads];
int ready_count = 0;

const std::function<void()>* kernel_body = nullptr;
std::span<char> shared;
std::minstd_rand chance;
Warp warps[most_threads / warp_size];
int warp_order[most_threads / warp_size], warp_count = 0;
Meeting barrier;
bool any_vote = false, last_result = false;

void release_lanes(int warp) {
  const auto draw = static_cast<unsigned>(chance());
  const unsigned step = draw >> 8 | 1, living = warps[warp].living;  // an odd step comes to every lane
  for (unsigned i = 0; i < warp_size; ++i) {
    const unsigned lane = (draw + i * step) % warp_size;
    if (living >> lane & 1) ready[ready_count++] = threads[warp * warp_size + lane];
  }
}

void release_block() {
  barrier.waiting = 0;
  last_result = std::exchange(any_vote, false);
  std::shuffle(warp_order, warp_order + warp_count, chance);
  for (int i = 0; i < warp_count; ++i) release_lanes(warp_order[i]);
}

Fiber& next_fiber() {
  if (ready_count == 0) {
    require(barrier.alive == 0, "deadlock: some lanes wait for their warp, and others at a barrier");
    return host;
  }
  running = ready[--ready_count];
  threadIdx = running->index;
  return running->fiber;
}

/// Ends the meetings that were waiting for this thread alone, and chooses the fiber to go on with.
Fiber& give_way() {
  const int index = running->rank / warp_size;
  if (Warp& warp = warps[index]; warp.is_complete()) {
    warp.instruction(warp.operands);
    warp.waiting = 0;
    release_lanes(index);
  } else if (barrier.is_complete()) {
    release_block();
  }
  return next_fiber();
}

Fiber& run_to_end() {
  (*kernel_body)();
  const int lane = running->rank % warp_size;
  Warp& warp = warps[running->rank / warp_size];
  warp.living &= ~(1U << lane);
  warp.operands[lane] = nullptr;
  --warp.alive, --barrier.alive;
  return give_way();
}

ATTEND_UNSANITIZED void run_threads() {
  Fiber& self = running->fiber;
  self.arrive();
  for (;;) self.switch_to(run_to_end());
}

void run_block(int count) {
  if (!shared.empty()) std::memset(shared.data(), nan_byte, shared.size());
  barrier.alive = count;
  for (int i = 0; i < warp_count; ++i) {
    warps[i] = {};
    warps[i].alive = std::min(count - i * warp_size, warp_size);
    warps[i].living = ~0U >> (warp_size - warps[i].alive);
  }
  release_block();
  host.switch_to(next_fiber());
}

}  // namespace

void run_grid(unsigned blocks, dim3 size, int shared_bytes, const std::function<void()>& kernel,
              void (*after_block)()) {
  const unsigned count = size.x * size.y * size.z;
  for (unsigned rank = 0; rank < count; ++rank) {
    if (!threads[rank]) threads[rank] = new Thread;
    threads[rank]->rank = static_cast<int>(rank);
    threads[rank]->index = {rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
  }
  gridDim = blocks, blockDim = size, kernel_body = &kernel;
  warp_count = static_cast<int>(count + warp_size - 1) / warp_size;
  std::iota(warp_order, warp_order + warp_count, 0);
  chance.seed(std::mt19937(settings().seed)());
  std::vector<unsigned> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), chance);

  constexpr std::align_val_t alignment{1024};
  shared = {static_cast<char*>(operator new(shared_bytes, alignment)),
            static_cast<std::size_t>(shared_bytes)};
  for (const unsigned block : order) {
    blockIdx = {block, 0, 0};
    run_block(static_cast<int>(count));
    after_block();
  }
  operator delete(shared.data(), alignment);
}

void fail(const char* problem) {
  std::fprintf(stderr, "emulator: %s (block %u, thread %d)\n", problem, blockIdx.x,
               running ? running->rank : 0);
  ATTEND_IF_ASAN(__sanitizer_print_stack_trace());
  std::abort();
}

int thread_rank() { return running->rank; }

std::span<char> block_memory() { return shared; }

bool meet_block(bool vote, int line) {
  barrier.join(line, "divergent barrier: threads wait at different ones");
  any_vote |= vote;
  Fiber& self = running->fiber;
  self.switch_to(give_way());
  return last_result;
}

void meet_warp(WarpInstruction instruction, void* operands, int line) {
  constexpr const char* problem = "divergent warp: lanes wait at different instructions";
  Warp& warp = warps[running->rank / warp_size];
  require(warp.waiting == 0 || warp.instruction == instruction, problem);
  warp.join(line, problem);
  warp.instruction = instruction;
  warp.operands[running->rank % warp_size] = operands;
  Fiber& self = running->fiber;
  self.switch_to(give_way());
}

}  // namespace attend::emulator
