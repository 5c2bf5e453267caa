// Stops a command that was compiled for a newer processor, before it meets an instruction that it lacks. This
// file is compiled for the oldest processor. It calls no inline function of the standard library, since the
// linker may give it a copy from a file with other flags.
#include <cstdio>
#include <cstdlib>

#include "attend/cpu/table.hpp"

extern "C" const attend::cpu::Table* const attend_kernels_own;

namespace {

/// It runs before the constructors of all other files.
[[gnu::constructor(101)]] void check_processor() {
  attend::processor::Features missing = attend_kernels_own->needs & ~attend::processor::usable();
  if (missing == 0) return;
  std::fputs("attend: this program was compiled for a newer processor. This one, or its system, lacks",
             stderr);
  for (const attend::processor::Feature& feature : attend::processor::features) {
    if ((missing & 1) != 0) std::fprintf(stderr, " %s", feature.name);
    missing >>= 1;
  }
  std::fputs(". Build it here, or with -DATTEND_ARCH=portable for any processor.\n", stderr);
  std::_Exit(1);
}

}  // namespace
