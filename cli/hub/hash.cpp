#include "hub/hash.hpp"

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "attend/core/error.hpp"
#include "support/posix.hpp"

namespace attend::cli::hub {
namespace {

// libcrypto is opened at the first download, as libcurl is.
#define ATTEND_CRYPTO(function) \
  reinterpret_cast<decltype(&(function))>(library_function(ATTEND_CRYPTO_LIBRARY, #function))

/// The hash of `prefix` and then the file, in as many hexadecimal `digits` as it has.
std::string hash_of(const std::string& prefix, const std::filesystem::path& path, std::size_t digits) {
  const char* const kind = digits == 40 ? "SHA1" : "SHA256";
  const auto check = [&](bool done) {
    if (!done) throw Error("cannot compute the ", kind, " of ", path.string());
  };
  const std::shared_ptr<EVP_MD_CTX> state(ATTEND_CRYPTO(EVP_MD_CTX_new)(), ATTEND_CRYPTO(EVP_MD_CTX_free));
  const EVP_MD* const algorithm = ATTEND_CRYPTO(EVP_get_digestbyname)(kind);
  const auto add = ATTEND_CRYPTO(EVP_DigestUpdate);
  check(state && ATTEND_CRYPTO(EVP_DigestInit_ex)(state.get(), algorithm, nullptr) == 1);
  check(add(state.get(), prefix.data(), prefix.size()) == 1);

  const Descriptor file(path.string(), Descriptor::Mode::read);
  std::vector<char> buffer(1UZ << 18);
  while (const std::size_t size = file.read(buffer)) check(add(state.get(), buffer.data(), size) == 1);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  check(ATTEND_CRYPTO(EVP_DigestFinal_ex)(state.get(), digest.data(), nullptr) == 1);
  std::string text;
  for (std::size_t i = 0; i < digits; ++i)
    text += "0123456789abcdef"[digest[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
  return text;
}

}  // namespace

bool is_hash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool agrees_with_etag(const std::filesystem::path& file, std::string_view etag) {
  if (!is_hash(etag) || (etag.size() == 64 && hash_of("", file, 64) == etag)) return true;
  return hash_of(concat("blob ", std::filesystem::file_size(file)) + '\0', file, etag.size()) == etag;
}

}  // namespace attend::cli::hub
