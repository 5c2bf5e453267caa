#pragma once

#include <filesystem>
#include <string_view>

namespace attend::cli::hub {

/// Whether `text` has the form of git's hashes: 40 or 64 hexadecimal digits.
bool is_hash(std::string_view text);

/// Whether the contents of `file` agree with `etag`. The hub's ETag is the SHA-256 of a large file, and git's
/// hash of a small one. An ETag that is no hash, as a mirror's may be, agrees with anything.
bool agrees_with_etag(const std::filesystem::path& file, std::string_view etag);

}  // namespace attend::cli::hub
