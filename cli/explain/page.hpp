#pragma once

#include <string>
#include <vector>

#include "attend/core/tensor.hpp"

namespace attend::cli {

struct Explanation {
  /// The weights grow with its square.
  static constexpr Index most_tokens = 1024;

  struct Token {
    std::string text;
    bool special = false;
  };
  struct Label {
    std::string name;
    float score = 0;
  };

  std::string model = {};
  bool truncated = false;
  std::vector<Token> tokens = {};
  std::vector<Label> labels = {};  ///< none for a model with no head
  bool is_regression = false;
  Tensor<float, 4> weights = {};  ///< [layers, heads, tokens, tokens]
};

/// One HTML page that needs no other file. Its weights take at most 4 MB.
std::string attention_page(const Explanation& explanation);

}  // namespace attend::cli
