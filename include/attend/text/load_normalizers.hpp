// Builds the normalizers that tokenizer.json names.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/text/bert_normalizer.hpp"
#include "attend/text/precompiled.hpp"
#include "attend/text/replace.hpp"
#include "attend/text/tokenizer_config.hpp"

namespace attend::inline ATTEND_ISA::text {

inline std::string read_base64(const Config& step, const std::string& key) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<int, 256> values{};
  values.fill(-1);
  for (int value = 0; value < std::ssize(digits); ++value)
    values[static_cast<unsigned char>(digits[value])] = value;
  const auto written = step.get<std::string>(key);
  std::string bytes;
  std::uint32_t bits = 0;
  int count = 0;
  for (const char digit : std::string_view(written).substr(0, written.find_last_not_of('=') + 1)) {
    const int value = values[static_cast<unsigned char>(digit)];
    if (value < 0) step.refuse(key, "base64");
    bits = bits << 6 | static_cast<std::uint32_t>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

inline std::unique_ptr<Normalizer> read_replace(const Config& step) {
  const Config pattern = step.section("pattern");
  const std::string content(checked_token(step.get<std::string>("content"), step.name()));
  if (!pattern.has("Regex")) {
    const std::string literal(checked_token(pattern.get<std::string>("String"), step.name()));
    if (literal.empty()) pattern.refuse("String", "some text to replace");
    return std::make_unique<Replace>(Replace::Pattern::literal, literal, content);
  }
  constexpr std::string_view spaces = " {2,}", whitespace = R"(\s{2,}|[\n\r\t])";
  const auto regex = pattern.get<std::string>("Regex");
  require_kind(step, "regular expression", regex, {spaces, whitespace});
  return std::make_unique<Replace>(regex == spaces ? Replace::Pattern::spaces : Replace::Pattern::whitespace,
                                   "", content);
}

inline std::unique_ptr<Normalizer> read_normalizer(const Config& step, const TokenizerConfig& config) {
  const auto kind = step.get<std::string>("type");
  require_kind(
      step, "normalizer", kind,
      {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Precompiled", "Replace", "Strip"});
  if (kind == "BertNormalizer") return std::make_unique<BertNormalizer>(config.bert_normalizer(step));
  if (kind == "Lowercase") return std::make_unique<BertNormalizer>(BertNormalizerOptions{.lowercase = true});
  if (kind == "Precompiled")
    return std::make_unique<Precompiled>(read_base64(step, "precompiled_charsmap"), step.name());
  if (kind == "Replace") return read_replace(step);
  if (kind == "Strip")
    return std::make_unique<Strip>(step.get<bool>("strip_left"), step.get<bool>("strip_right"));
  return std::make_unique<UnicodeForm>(kind.starts_with("NFK"), kind.ends_with('C'));
}

inline Normalizers read_normalizers(const std::vector<Config>& steps, const TokenizerConfig& config) {
  constexpr std::size_t max_steps = 16;
  if (steps.size() > max_steps)
    throw FileError(steps.front().name(), " has more than ", max_steps, " normalizers");
  Normalizers normalizers;
  bool lowercase = config.forces_lowercase();
  for (const Config& step : steps) {
    normalizers.push_back(read_normalizer(step, config));
    if (step.at("type") == "BertNormalizer") lowercase = false;  // it has been told
  }
  if (lowercase || normalizers.empty() || !normalizers.front()->repairs()) {
    normalizers.insert(normalizers.begin(),
                       std::make_unique<BertNormalizer>(BertNormalizerOptions{.lowercase = lowercase}));
  }
  return normalizers;
}

}  // namespace attend::inline ATTEND_ISA::text
