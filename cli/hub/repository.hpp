#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "attend/io/pending_file.hpp"
#include "hub/cache.hpp"
#include "hub/http.hpp"
#include "hub/settings.hpp"

namespace attend::cli::hub {

/// What the hub says of a file. The commit and the ETag are checked, and safe to use in paths.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;
  std::int64_t size = 0;  ///< 0 if the hub does not say.
};

/// One model on the hub. Requests are repeated when the connection breaks or the server is busy.
class Repository {
 public:
  /// Unless it is `patient`, the first failure is final.
  Repository(std::string id, bool patient);

  /// Nothing if the hub has no such file at `revision`.
  std::optional<RemoteFile> find(const std::string& revision, const std::string& name);

  /// Like `find`, but it makes sure of a 404, since a model that goes without a file may give other answers.
  std::variant<RemoteFile, Absence> look_up(const std::string& commit, const std::string& name);

  /// Writes the whole file to `out`, which is empty, and checks it against its ETag.
  void download(const RemoteFile& file, PendingFile& out);

 private:
  std::string url(const std::string& revision, const std::string& name) const;
  Response follow(std::string url, const std::vector<std::string>& headers, const HttpClient::Sink& sink);
  Response persist(const std::string& url, const std::function<Response()>& attempt,
                   const PendingFile* out = nullptr);
  void require_success(const std::string& url, const Response& response) const;
  std::optional<bool> lists(const std::string& commit, const std::string& name);
  void receive(const RemoteFile& file, PendingFile& out);

  std::string id_;
  bool patient_;
  std::string endpoint_ = endpoint();
  std::string token_ = token();
  HttpClient http_;
  bool stated_absence_ = false;                      // of the last file that was not found
  std::optional<std::vector<std::string>> listing_;  // once asked for; empty if the hub gives none
};

}  // namespace attend::cli::hub
