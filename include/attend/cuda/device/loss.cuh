#pragma once

#include "attend/cuda/device/values.cuh"

namespace attend::cuda {

/// A warp takes a row. Binary cross-entropy is the softmax's over the two logits 0 and z.
__global__ void __launch_bounds__(32) cross_entropy_rows(const CrossEntropy a) {
  const Index classes = a.extent.columns, start = blockIdx.x * classes;
  const auto logit = [&](Index c) { return load(a.logits, a.extent.type, start + c); };
  float largest = a.binary ? 0 : -INFINITY, total = 0;
  for (Index c = threadIdx.x; c < classes; c += 32) largest = fmaxf(largest, logit(c));
  largest = max_across(largest);
  for (Index c = threadIdx.x; c < classes; c += 32) total += expf(logit(c) - largest);
  total = sum_across(total) + (a.binary ? expf(-largest) : 0);

  const int right = a.labels[blockIdx.x] - (a.binary ? 1 : 0);  // its column, or -1 for the logit 0
  if (threadIdx.x == 0)
    a.losses[blockIdx.x] = a.share * (logf(total) + (largest - (right < 0 ? 0 : logit(right))));
  for (Index c = threadIdx.x; c < classes; c += 32) {
    const float probability = expf(logit(c) - largest) / total;
    store(a.gradient, a.extent.type, start + c, a.share * (probability - (c == right ? 1.0F : 0)));
  }
}

void launch(const Stream& stream, const CrossEntropy& a) {
  run(stream, "cross-entropy", cross_entropy_rows, {a.extent.rows, 32}, a);
}

}  // namespace attend::cuda
