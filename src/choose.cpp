// Picks one of the tables that kernels.cpp gives. ATTEND_ENTRIES lists them from the slowest to the fastest.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>

#include "attend/cpu/table.hpp"

using Entry = const attend::cpu::Table*;
extern "C" const Entry ATTEND_ENTRIES;

namespace attend {
namespace {

using processor::instruction_sets;

/// Its place among the instruction sets, or their number if it is none of them.
Index rank(std::string_view name) {
  const auto is_named = [name](const processor::InstructionSet& set) { return set.name == name; };
  return std::find_if(instruction_sets.begin(), instruction_sets.end(), is_named) - instruction_sets.begin();
}

Index highest_rank() {
  const char* const cap = std::getenv("ATTEND_MAX_ISA");
  std::string name = cap ? cap : "";
  if (name.empty()) return std::ssize(instruction_sets);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (rank(name) < std::ssize(instruction_sets)) return rank(name);
  throw ArgumentError("ATTEND_MAX_ISA is '", cap, "', expected one of ",
                      comma_separated(instruction_sets, &processor::InstructionSet::name));
}

}  // namespace
}  // namespace attend

extern "C" const void* attend_choose_kernels(std::size_t layout, bool plain_product) {
  if (layout != attend::cpu::table_layout) {
    throw attend::Error(
        "attend::portable was built from other headers than this program, or in another mode of ",
        "the standard library, such as _GLIBCXX_DEBUG; build both alike");
  }
  const attend::processor::Features usable = attend::processor::usable();
  const attend::Index highest = attend::highest_rank();
  const Entry entries[] = {ATTEND_ENTRIES};
  Entry chosen = entries[0];  // the rest of the program was compiled for it too
  for (const Entry table : entries) {
    const bool wanted =
        attend::rank(table->instruction_set) <= highest && !(plain_product && table->winograd);
    if (wanted && (table->needs & ~usable) == 0) chosen = table;
  }
  return chosen;
}
