// A stack of its own to run on. Only the first switch to it makes a system call.
#pragma once

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstddef>
#include <new>

#ifndef __has_feature
#define __has_feature(name) 0  // NOLINT(bugprone-reserved-identifier)
#endif
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#define ATTEND_IF_ASAN(call) call
#else
#define ATTEND_IF_ASAN(call)
#endif

#define ATTEND_UNSANITIZED __attribute__((noinline, no_sanitize("address", "thread", "undefined")))

namespace attend::emulator {

class Fiber {
 public:
  /// For the host's own stack.
  Fiber() = default;

  /// `entry` calls `arrive` first, and never returns. The stack is never freed.
  explicit Fiber(void (*entry)()) : size_(256 << 10), started_(false) {
    constexpr std::size_t guard = 64 << 10;
    auto* memory =
        static_cast<char*>(mmap(nullptr, guard + size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (memory == MAP_FAILED || mprotect(memory + guard, size_, PROT_READ | PROT_WRITE) != 0)
      throw std::bad_alloc();
    getcontext(&start_);
    bottom_ = start_.uc_stack.ss_sp = memory + guard;
    start_.uc_stack.ss_size = size_;
    makecontext(&start_, entry, 0);
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Leaves this fiber, which is running, until another switches back to it.
  ATTEND_UNSANITIZED void switch_to(Fiber& next) {
    last = this;
    ATTEND_IF_ASAN(__sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_));
    if (__builtin_setjmp(registers_) == 0) next.resume();
    arrive();
  }

  ATTEND_UNSANITIZED void arrive() {
    started_ = true;
    ATTEND_IF_ASAN(__sanitizer_finish_switch_fiber(fake_stack_, &last->bottom_, &last->size_));
  }

 private:
  ATTEND_UNSANITIZED void resume() {
    if (started_) __builtin_longjmp(registers_, 1);
    setcontext(&start_);
  }

  static inline Fiber* last = nullptr;

  void* registers_[5] = {};
  [[maybe_unused]] void* fake_stack_ = nullptr;
  const void* bottom_ = nullptr;
  std::size_t size_ = 0;
  bool started_ = true;
  ucontext_t start_{};
};

}  // namespace attend::emulator
