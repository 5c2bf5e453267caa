#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "attend/text.hpp"
#include "support/expect.hpp"

namespace attend::testing {

using Ids = std::vector<TokenId>;

inline Tokenizer tiny_tokenizer(const std::string& name) { return Tokenizer::load(fixture("text/" + name)); }

inline Json text_fixture(const std::string& name) {
  return Config(File::open(fixture("text/" + name))).json();
}

inline Tokenizer tokenizer_from(const std::map<std::string, std::string_view>& files) {
  return Tokenizer::load(ModelFiles::from_memory(files));
}

/// Without special tokens.
inline Ids bare_ids(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(text, {.special_tokens = false}).ids;
}

inline std::string repeated(std::string_view text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

}  // namespace attend::testing
