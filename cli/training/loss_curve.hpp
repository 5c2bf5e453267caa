#pragma once

#include <span>
#include <string>

namespace attend::cli {

/// An SVG picture of the loss of each step, from step 1, with a moving average. `losses` is not empty.
std::string loss_curve(std::span<const double> losses);

}  // namespace attend::cli
