#include "hub/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <exception>

#include "support/posix.hpp"

namespace attend::cli {
namespace {

// Linking the system's libcurl, with the thirty libraries behind it, would add 13 million instructions to
// every start. So it is opened when the first download begins.
#ifdef ATTEND_CURL_LIBRARY
#define ATTEND_CURL(function) \
  reinterpret_cast<decltype(&(function))>(library_function(ATTEND_CURL_LIBRARY, #function))
#else
#define ATTEND_CURL(function) (&(function))
#endif

struct Transfer {
  const HttpClient::Sink& sink;
  Response response = {};
  std::exception_ptr fault = {};  // exceptions must not pass through libcurl's frames
};

std::size_t receive_header(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  Response& response = static_cast<Transfer*>(context)->response;
  std::string line(bytes, size);
  line.erase(line.find_last_not_of(" \r\n") + 1);
  if (line.starts_with("HTTP/")) {
    response = {};
    response.status = std::strtol(line.c_str() + std::min(line.find(' '), line.size()), nullptr, 10);
  } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    std::string name = line.substr(0, colon);
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    response.headers[name] = line.erase(0, line.find_first_not_of(' ', colon + 1));
  }
  return size;
}

std::size_t receive_body(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  try {
    if (transfer.response.status / 100 == 2) transfer.sink(transfer.response, {bytes, size});
    return size;
  } catch (...) {
    transfer.fault = std::current_exception();
    return 0;
  }
}

}  // namespace

HttpClient::HttpClient() : handle_(ATTEND_CURL(curl_easy_init)(), ATTEND_CURL(curl_easy_cleanup)) {
  if (!handle_) throw Error("libcurl cannot start");
}

Response HttpClient::request(const std::string& url, const std::vector<std::string>& headers,
                             const Sink& sink, long seconds) {
  if (!url.starts_with("https://") && !url.starts_with("http://"))
    throw Error(url, " is not an HTTP address");
  curl_slist* list = nullptr;
  for (const std::string& header : headers) list = ATTEND_CURL(curl_slist_append)(list, header.c_str());
  const std::shared_ptr<curl_slist> owner(list, ATTEND_CURL(curl_slist_free_all));

  Transfer transfer{.sink = sink};
  const auto set = [&](CURLoption option, auto value) {
    ATTEND_CURL(curl_easy_setopt)(handle_.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(sink ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
  set(CURLOPT_HTTPHEADER, list);
  set(CURLOPT_USERAGENT, "attend");
  set(CURLOPT_HEADERFUNCTION, &receive_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, &receive_body);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_CONNECTTIMEOUT, std::min(seconds, 15L));
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, seconds);
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const char* file = std::getenv(variable); file != nullptr && *file != 0) set(CURLOPT_CAINFO, file);
  }

  const CURLcode code = ATTEND_CURL(curl_easy_perform)(handle_.get());
  if (transfer.fault) std::rethrow_exception(transfer.fault);
  if (code != CURLE_OK) {
    constexpr std::array passing{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR,         CURLE_SEND_ERROR,
                                 CURLE_GOT_NOTHING,  CURLE_OPERATION_TIMEDOUT, CURLE_HTTP2,
                                 CURLE_HTTP2_STREAM};
    const char* cause = ATTEND_CURL(curl_easy_strerror)(code);
    // At first these mean that there is no network, and later that it has dropped out.
    constexpr std::array unreachable{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
                                     CURLE_SSL_CONNECT_ERROR};
    if (std::ranges::count(passing, code) > 0 || (was_answered_ && std::ranges::count(unreachable, code) > 0))
      throw ConnectionLost(cause);
    throw Error(cause);
  }
  was_answered_ = true;
  const char* redirect = nullptr;
  ATTEND_CURL(curl_easy_getinfo)(handle_.get(), CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  return transfer.response;
}

std::string HttpClient::escape(const std::string& text) const {
  const std::shared_ptr<char> escaped(ATTEND_CURL(curl_easy_escape)(handle_.get(), text.c_str(), 0),
                                      ATTEND_CURL(curl_free));
  if (!escaped) throw Error("libcurl cannot escape ", text);
  return escaped.get();
}

}  // namespace attend::cli
