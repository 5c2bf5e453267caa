#include "hub/hash.hpp"

#ifdef ATTEND_CRYPTO_LIBRARY
#include <openssl/evp.h>
#else
#include <mbedtls/md.h>
#endif

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "attend/core/error.hpp"
#include "support/posix.hpp"

namespace attend::cli::hub {
namespace {

using Digest = std::array<unsigned char, 64>;

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// The system's libcrypto is opened at the first download, as libcurl is. A build without it links Mbed TLS.
#ifdef ATTEND_CRYPTO_LIBRARY
#define ATTEND_CRYPTO(function) \
  reinterpret_cast<decltype(&(function))>(library_function(ATTEND_CRYPTO_LIBRARY, #function))

class Hasher {
 public:
  bool start(const char* kind) {
    const EVP_MD* const algorithm = ATTEND_CRYPTO(EVP_get_digestbyname)(kind);
    return state_ && ATTEND_CRYPTO(EVP_DigestInit_ex)(state_.get(), algorithm, nullptr) == 1;
  }
  bool add(std::string_view bytes) {
    return ATTEND_CRYPTO(EVP_DigestUpdate)(state_.get(), unsigned_bytes(bytes), bytes.size()) == 1;
  }
  bool finish(Digest& out) {
    return ATTEND_CRYPTO(EVP_DigestFinal_ex)(state_.get(), out.data(), nullptr) == 1;
  }

 private:
  std::shared_ptr<EVP_MD_CTX> state_{ATTEND_CRYPTO(EVP_MD_CTX_new)(), ATTEND_CRYPTO(EVP_MD_CTX_free)};
};
#else
class Hasher {
 public:
  bool start(const char* kind) {
    return mbedtls_md_setup(&state_, mbedtls_md_info_from_string(kind), 0) == 0 &&
           mbedtls_md_starts(&state_) == 0;
  }
  bool add(std::string_view bytes) {
    return mbedtls_md_update(&state_, unsigned_bytes(bytes), bytes.size()) == 0;
  }
  bool finish(Digest& out) { return mbedtls_md_finish(&state_, out.data()) == 0; }

 private:
  mbedtls_md_context_t state_{};
  std::unique_ptr<mbedtls_md_context_t, decltype(&mbedtls_md_free)> owner_{&state_, mbedtls_md_free};
};
#endif

/// The hash of `prefix` and then the file, in as many hexadecimal `digits` as it has.
std::string hash_of(const std::string& prefix, const std::filesystem::path& path, std::size_t digits) {
  const char* const kind = digits == 40 ? "SHA1" : "SHA256";
  const Descriptor file(path.string(), Descriptor::Mode::read);
  Hasher hasher;
  bool ok = hasher.start(kind) && hasher.add(prefix);
  std::vector<char> buffer(std::size_t{1} << 18);
  while (const std::size_t size = ok ? file.read(buffer) : 0) ok = hasher.add({buffer.data(), size});
  Digest digest{};
  if (!ok || !hasher.finish(digest)) throw Error("cannot compute the ", kind, " of ", path.string());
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
