// The names that the manual's C++ blocks take as given. It declares as little of attend as it can, so that a
// block which lacks an include does not compile.
#pragma once

#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attend/core/tensor.hpp"

namespace attend::inline ATTEND_ISA {
struct TokenBatch;
}  // namespace attend::inline ATTEND_ISA

extern const std::filesystem::path folder, base_folder;
extern const std::string premise, hypothesis, review, passage;
extern const std::vector<std::string> documents;
extern const std::vector<int> labels;
extern const attend::Index width, vocabulary, classes, heads;
extern const attend::TokenBatch batch;
extern const attend::Tensor<float, 3> x, prompt, next_token;
extern const attend::Tensor<float, 2> key, value, output;

// A page that gives one of these names another type has a namespace, which is named after it.
extern const std::vector<std::string> texts;
extern const std::string query;

namespace tokenizers_md {
extern const std::vector<std::string_view> texts;
}

namespace rope_attention_md {
extern const attend::Tensor<float, 2> query;
}

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's name

namespace cuda_md {
extern CUstream_st* const my_stream;
extern const attend::Tensor<attend::bfloat16, 4> host_q, host_k, host_v;
extern const attend::Tensor<attend::bfloat16, 3> x;
}  // namespace cuda_md

namespace training_md {
enum { MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD };
extern void* const MPI_IN_PLACE;
int MPI_Allreduce(const void*, void*, int, int, int, int);
}  // namespace training_md
