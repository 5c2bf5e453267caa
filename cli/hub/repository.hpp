#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hub/http.hpp"
#include "support/posix.hpp"

namespace attend::cli::hub {

/// What the hub says of a file. The commit and the hash are checked, and safe to use in paths.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string hash;
  std::int64_t size = 0;
};

/// One model on the hub. Requests are repeated when the connection breaks or the server is busy.
class Repository {
 public:
  explicit Repository(std::string id);

  /// Nothing if the hub has no such file at `revision`.
  std::optional<RemoteFile> find(const std::string& revision, const std::string& name);

  /// Writes the whole file to `out`, which is empty.
  void download(const RemoteFile& file, const Descriptor& out);

 private:
  std::string url(const std::string& revision, const std::string& name) const;
  Response follow(std::string url, const std::vector<std::string>& headers, const HttpClient::Sink& sink);

  std::string id_;
  std::string endpoint_;
  std::string token_;
  HttpClient http_;
};

}  // namespace attend::cli::hub
