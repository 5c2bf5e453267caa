#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "attend/core/error.hpp"
#include "cli/workspace.hpp"

namespace attend::testing {

struct Request {
  std::string text;

  bool is_get() const { return text.starts_with("GET "); }
  std::string path() const { return after(" ", " "); }
  /// What follows the revision in a hub's path, and otherwise its last part.
  std::string file() const {
    const std::size_t resolve = path().find("/resolve/");
    return path().substr((resolve == std::string::npos ? path().rfind('/') : path().find('/', resolve + 9)) +
                         1);
  }
  std::string header(const std::string& name) const { return after("\r\n" + name + ": ", "\r\n"); }

 private:
  std::string after(const std::string& opening, const std::string& closing) const {
    if (!text.contains(opening)) return "";
    const std::size_t start = text.find(opening) + opening.size();
    return text.substr(start, text.find(closing, start) - start);
  }
};

inline std::string reply(const Request& request, int status, const std::string& headers = "",
                         const std::string& body = "") {
  return concat("HTTP/1.1 ", status, " Mock\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n",
                headers, "\r\n", request.is_get() ? body : "");
}

/// An HTTP server on a free port of 127.0.0.1. It sends what `answer` returns, and hangs up.
class MockServer {
 public:
  explicit MockServer(std::function<std::string(const Request&)> answer) : answer_(std::move(answer)) {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address_;
    if (bind(listener_, address(), size) != 0 || listen(listener_, 16) != 0 ||
        getsockname(listener_, address(), &size) != 0) {
      throw Error("cannot listen on 127.0.0.1");
    }
    thread_ = std::thread([this] { serve(); });
  }

  ~MockServer() {
    stopping_ = true;
    const int waker = socket(AF_INET, SOCK_STREAM, 0);
    static_cast<void>(connect(waker, address(), sizeof address_));
    close(waker);
    thread_.join();
    close(listener_);
  }

  std::string url() const { return concat("http://127.0.0.1:", ntohs(address_.sin_port)); }

  /// The requests since the last call.
  std::vector<Request> take_requests() {
    const std::lock_guard lock(answering);
    return std::exchange(requests_, {});
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  void serve() {
    while (!stopping_) {
      const int connection = accept(listener_, nullptr, nullptr);
      Request request;
      std::array<char, 4096> buffer{};
      for (ssize_t size = 0; !request.text.ends_with("\r\n\r\n") &&
                             (size = read(connection, buffer.data(), buffer.size())) > 0;) {
        request.text.append(buffer.data(), static_cast<std::size_t>(size));
      }
      if (!request.text.empty()) {
        const std::lock_guard lock(answering);
        requests_.push_back(request);
        const std::string response = answer_(request);
        send(connection, response.data(), response.size(), MSG_NOSIGNAL);
      }
      close(connection);
    }
  }

  std::function<std::string(const Request&)> answer_;
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{};
  std::atomic<bool> stopping_ = false;
  std::vector<Request> requests_;
  std::thread thread_;
};

}  // namespace attend::testing
