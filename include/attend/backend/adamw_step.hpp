#pragma once

namespace attend {

/// The numbers of one step of AdamW, in either of its forms. With g = gradient * clip:
///   mean = beta1 mean + rest1 g,   square = beta2 square + rest2 g^2,
///   value = decay value - rate mean / (sqrt(square) + epsilon).
struct AdamWStep {
  float clip, beta1, rest1, beta2, rest2, decay, rate, epsilon;
};

}  // namespace attend
