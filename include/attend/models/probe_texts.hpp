#pragma once

#include <array>
#include <string_view>

#include "attend/core/target.hpp"

namespace attend::inline ATTEND_ISA {

/// Texts on which to measure a classifier's rounding error. That error is largest where a model is unsure, so
/// they are on many subjects, and most have no clear verdict. Random tokens predict it less well.
inline constexpr auto probe_texts = std::to_array<std::string_view>({
    "The parcel came on Monday, but the box was open.",
    "They changed the recipe last year.",
    "It works, though not as well as the old one.",
    "Can you tell me when the office closes?",
    "An old idea in a new coat.",
    "She said that it was neither good nor bad.",
    "Why was I charged twice for this?",
    "The team lost, yet played better than ever.",
    "Nothing here is new, and nothing is wrong.",
    "We moved the meeting to next week.",
    "The train leaves at six.",
    "The doctor found no sign of infection.",
    "I expected less, and I wanted more.",
    "How do I change my password?",
    "It is long, strange and hard to forget.",
    "The court will hear the case in June.",
    "It does what it says, no more.",
    "The screen is small but the battery lasts.",
    "Rain is likely in the north tonight.",
    "They never said that it would be easy.",
    "Please send me a copy of the report.",
    "Some will love it and some will not.",
    "The update fixed one bug and added two.",
    "A man is walking his dog by the river.",
    "The ending is sad but fair.",
    "I would not call it a failure.",
    "The cable is just long enough.",
    "My sister liked it more than I did.",
    "A small step, and a late one.",
    "Voters are split over the new law.",
    "The room was cheap, and it looked it.",
    "Maybe next time it will be different.",
});

}  // namespace attend::inline ATTEND_ISA
