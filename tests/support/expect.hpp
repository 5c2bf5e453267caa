// Expectations and paths that every test program shares.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "attend/core/error.hpp"

namespace attend::testing {

/// The variable ATTEND_FIXTURES names the folder for a program that was built elsewhere.
inline std::filesystem::path fixture(const std::string& name) {
  const char* folder = std::getenv("ATTEND_FIXTURES");
  return std::filesystem::path(folder ? folder : ATTEND_FIXTURES) / name;
}

/// Matches a callable that throws an attend::Error whose message holds every one of the parts.
template <class... Parts>
auto fails_with(const Parts&... parts) {
  return ::testing::ThrowsMessage<Error>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

}  // namespace attend::testing
