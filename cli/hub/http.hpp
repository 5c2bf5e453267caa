#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "attend/core/error.hpp"

namespace attend::cli {

/// The connection broke or stalled. Trying again may work.
class ConnectionLost : public Error {
 public:
  using Error::Error;
};

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By name in lower case.
  std::string redirect;                        ///< The absolute URL that a redirect points to.

  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

/// Single HTTP requests over reused connections. It follows no redirect by itself.
class HttpClient {
 public:
  /// Receives the body of a successful response, piece by piece.
  using Sink = std::function<void(const Response&, std::string_view)>;

  HttpClient();

  /// A GET, or a HEAD if there is no `sink`. The server may be silent for `seconds`.
  Response request(const std::string& url, const std::vector<std::string>& headers, const Sink& sink,
                   long seconds);

  /// `text` as one part of a URL's path.
  std::string escape(const std::string& text) const;

 private:
  std::shared_ptr<void> handle_;
  bool was_answered_ = false;
};

}  // namespace attend::cli
