#include "hub/repository.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <thread>
#include <utility>

#include "hub/cache.hpp"
#include "hub/settings.hpp"
#include "support/output.hpp"
#include "support/progress.hpp"

namespace attend::cli::hub {
namespace {

constexpr int max_attempts = 5;
constexpr int max_redirects = 10;
constexpr std::int64_t max_wait_seconds = 60;

/// The scheme, the host and the port.
std::string origin(const std::string& url) { return url.substr(0, url.find('/', url.find("//") + 2)); }

/// -1 if `text` is no number.
std::int64_t number_in(const std::string& text) {
  std::int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// Repeats `attempt` until it gets a lasting answer. Attempts that advance `position` do not count.
template <class Attempt>
Response persist(const std::string& url, const Attempt& attempt, const std::int64_t& position = 0) {
  std::int64_t furthest = position;
  for (int failures = 1;; ++failures) {
    std::string cause;
    std::chrono::milliseconds wait(125 << failures);
    try {
      Response response = attempt();
      if (response.status != 429 && response.status < 500) return response;
      cause = concat("HTTP ", response.status, response.status == 429 ? ", too many requests" : "");
      const std::int64_t asked = number_in(response.header("retry-after"));
      if (asked > max_wait_seconds) throw Error(cause, "; the server asks to wait ", asked, " seconds");
      if (asked >= 0) wait = std::chrono::seconds(asked);
    } catch (const ConnectionLost& error) {
      cause = error.what();
    } catch (const Error& error) {
      throw Error("cannot download ", url, ": ", error.what());
    }
    if (position > furthest) failures = 0;
    furthest = std::max(furthest, position);
    if (failures == max_attempts) throw Error("cannot download ", url, ": ", cause, "; try again later");
    if (wait > std::chrono::seconds(2))
      note(concat(cause, "; trying again in ", wait.count() / 1000, " seconds"));
    std::this_thread::sleep_for(wait);
  }
}

[[noreturn]] void fail_with_status(const std::string& url, long status) {
  const bool denied = status == 401 || status == 403;
  throw Error("cannot download ", url, ": HTTP ", status,
              denied ? "; check the model's name, and set HF_TOKEN if it is private or gated" : "");
}

}  // namespace

Repository::Repository(std::string id) : id_(std::move(id)), endpoint_(endpoint()), token_(token()) {}

std::string Repository::url(const std::string& revision, const std::string& name) const {
  return concat(endpoint_, '/', id_, "/resolve/", revision, '/', name);
}

// The hub describes a large file in its redirect to the storage host, so a HEAD stops there.
Response Repository::follow(std::string url, const std::vector<std::string>& headers,
                            const HttpClient::Sink& sink) {
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    std::vector<std::string> sent = headers;
    if (!token_.empty() && origin(url) == origin(endpoint_))
      sent.push_back("Authorization: Bearer " + token_);
    Response response = http_.request(url, sent, sink);
    if (response.redirect.empty() || (!sink && response.headers.contains("x-linked-size"))) return response;
    if (url.starts_with("https:") && !response.redirect.starts_with("https:")) {
      throw Error("the server redirects to an address without TLS");
    }
    url = response.redirect;
  }
  throw Error("more than ", max_redirects, " redirects");
}

std::optional<RemoteFile> Repository::find(const std::string& revision, const std::string& name) {
  const std::string address = url(revision, name);
  const Response response = persist(address, [&] { return follow(address, {}, nullptr); });
  if (response.status == 404) return std::nullopt;
  if (response.status >= 400) fail_with_status(address, response.status);

  const auto linked_or = [&](const std::string& linked, const std::string& plain) {
    return response.header(response.headers.contains(linked) ? linked : plain);
  };
  RemoteFile file{.name = name,
                  .commit = revision == "main" ? response.header("x-repo-commit") : revision,
                  .hash = linked_or("x-linked-etag", "etag"),
                  .size = number_in(linked_or("x-linked-size", "content-length"))};
  if (file.hash.starts_with("W/")) file.hash.erase(0, 2);
  std::erase(file.hash, '"');
  if (!is_plain_name(file.commit) || !is_plain_name(file.hash) || file.size < 0) {
    throw Error(address,
                " did not answer as a model hub does, with a commit, an ETag and a size; check HF_ENDPOINT");
  }
  return file;
}

void Repository::download(const RemoteFile& file, const Descriptor& out) {
  std::int64_t size = 0;
  const auto start_over = [&] {
    out.truncate();
    size = 0;
  };
  const auto megabytes = [](std::int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  if (file.size > 10'000'000) {
    note(concat("downloading ", file.name, " of ", id_, " (", fixed(megabytes(file.size), 0), " MB)"));
  }

  const std::string address = url(file.commit, file.name);
  const auto attempt = [&] {
    if (size >= file.size) start_over();
    Progress progress(file.name, "MB");
    std::int64_t received = 0;
    const auto append = [&](const Response& response, std::string_view bytes) {
      if (received == 0 && response.status != 206) start_over();
      if (received == 0 && response.status == 206 &&
          !response.header("content-range").starts_with(concat("bytes ", size, '-'))) {
        start_over();
        throw ConnectionLost("the server sent the wrong part of the file");
      }
      if (size + std::ssize(bytes) > file.size) {
        start_over();
        throw Error("the server sent more than the ", file.size, " bytes that it announced");
      }
      out.write(bytes);
      size += std::ssize(bytes);
      received += std::ssize(bytes);
      progress.update(megabytes(received), megabytes(received) / megabytes(received + file.size - size));
    };
    std::vector<std::string> headers;
    if (size > 0) headers.push_back(concat("Range: bytes=", size, '-'));
    Response response = follow(address, headers, append);
    if (response.status < 400 && size < file.size) throw ConnectionLost("the file ended early");
    return response;
  };
  if (const long status = persist(address, attempt, size).status; status >= 400)
    fail_with_status(address, status);
}

}  // namespace attend::cli::hub
