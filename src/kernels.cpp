// Every kernel, for the instruction set of this file's flags. cmake/portable.cmake compiles it once for each
// set, and names the entry. That is constant data, so nothing here runs until the set has been chosen.
#include "attend/cpu/kernels/fill.hpp"

namespace {
constexpr attend::cpu::Table table;
}

extern "C" constinit const attend::cpu::Table* const ATTEND_ENTRY = &table;
