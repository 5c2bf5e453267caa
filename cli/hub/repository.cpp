#include "hub/repository.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <thread>
#include <utility>

#include "attend/io/json.hpp"
#include "hub/hash.hpp"
#include "support/output.hpp"
#include "support/progress.hpp"

namespace attend::cli::hub {
namespace {

constexpr int max_retries = 5;
constexpr int max_redirects = 10;
constexpr std::int64_t max_wait_seconds = 600;  // the hub's limits last 300

/// The scheme, the host and the port.
std::string origin(const std::string& url) { return url.substr(0, url.find('/', url.find("//") + 2)); }

/// -1 if `text` starts with no number.
std::int64_t number_in(std::string_view text) {
  std::int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The seconds that a busy server asks for, or -1. The hub says `RateLimit: "resolvers";r=0;t=55`.
std::int64_t requested_wait(const Response& response) {
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view none_remain = ";r=0;t=";
  const std::size_t at = limit.find(none_remain);
  if (response.status != 429 || at == std::string::npos) return number_in(response.header("retry-after"));
  return std::min(number_in(limit.substr(at + none_remain.size())), INT64_MAX - 1) + 1;  // it is rounded down
}

std::string cause_of(const Response& response) {
  const std::string message = response.header("x-error-message");
  const std::string reason = message.empty() ? response.header("x-error-code") : excerpt(message, 500);
  return concat("HTTP ", response.status, reason.empty() ? "" : ": ", reason);
}

/// What If-Range can name. A weak ETag never matches there.
std::string validator_of(const Response& response, const RemoteFile& file) {
  if (response.header("etag").starts_with('"')) return response.header("etag");
  return response.headers.contains("last-modified") ? response.header("last-modified")
                                                    : '"' + file.etag + '"';
}

}  // namespace

Repository::Repository(std::string id, bool patient) : id_(std::move(id)), patient_(patient) {}

std::string Repository::url(const std::string& revision, const std::string& name) const {
  return concat(endpoint_, '/', id_, "/resolve/", http_.escape(revision), '/', name);
}

// The hub describes a large file in its redirect to the storage host, so a HEAD stops there.
Response Repository::follow(std::string url, const std::vector<std::string>& headers,
                            const HttpClient::Sink& sink) {
  const long seconds = timeout(sink ? "HF_HUB_DOWNLOAD_TIMEOUT" : "HF_HUB_ETAG_TIMEOUT");
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    std::vector<std::string> sent = headers;
    if (!token_.empty() && origin(url) == origin(endpoint_))
      sent.push_back("Authorization: Bearer " + token_);
    Response response = http_.request(url, sent, sink, patient_ ? seconds : std::min(seconds, 5L));
    const bool describes =
        response.headers.contains("x-linked-etag") || response.headers.contains("x-linked-size");
    if (response.redirect.empty() || (!sink && describes)) return response;
    if (url.starts_with("https:") && !response.redirect.starts_with("https:")) {
      throw Error("the server redirects to an address without TLS");
    }
    url = response.redirect;
  }
  throw Error("more than ", max_redirects, " redirects");
}

// Repeats `attempt` until it gets a lasting answer. Attempts that make `out` longer than ever do not count.
Response Repository::persist(const std::string& url, const std::function<Response()>& attempt,
                             const PendingFile* out) {
  Index furthest = 0;
  for (int retries = 0;; ++retries) {
    std::string cause;
    std::chrono::milliseconds wait(1000 << std::min(retries, 3));
    try {
      Response response = attempt();
      if (response.status != 408 && response.status != 429 && response.status < 500) return response;
      cause = cause_of(response);
      const std::int64_t asked = requested_wait(response);
      if (asked > max_wait_seconds) throw Error(cause, "; the server asks to wait ", asked, " seconds");
      if (asked >= 0) wait = std::chrono::seconds(asked);
    } catch (const ConnectionLost& error) {
      cause = error.what();
      if (out != nullptr && out->size() > furthest) {
        furthest = out->size();
        retries = 0;
      }
      wait = std::chrono::milliseconds(125 << retries);
    } catch (const Error& error) {
      throw Error("cannot download ", url, ": ", error.what());
    }
    if (retries == max_retries || !patient_)
      throw Error("cannot download ", url, ": ", cause, "; try again later");
    if (wait > std::chrono::seconds(4))
      note(concat(cause, "; trying again in ", wait.count() / 1000, " seconds"));
    std::this_thread::sleep_for(wait);
  }
}

void Repository::require_success(const std::string& url, const Response& response) const {
  if (response.status < 400) return;
  const std::string code = response.header("x-error-code");
  std::string advice;
  if (code == "RevisionNotFound") {
    advice = "; check --revision";
  } else if (code == "GatedRepo" && !token_.empty()) {
    advice = concat("; ask for access at ", endpoint_, '/', id_);
  } else if (code == "RepoNotFound" || response.status == 401 || response.status == 403) {
    advice = !token_.empty() ? "; check the model's name, and that the token is valid and may read it"
             : disabled("IMPLICIT_TOKEN")
                 ? "; HF_HUB_DISABLE_IMPLICIT_TOKEN keeps any token from being sent"
                 : "; check the model's name, and set HF_TOKEN if it is private or gated";
  }
  throw Error("cannot download ", url, ": ", cause_of(response), advice);
}

std::optional<RemoteFile> Repository::find(const std::string& revision, const std::string& name) {
  const std::string address = url(revision, name);
  const Response response = persist(address, [&] { return follow(address, {}, nullptr); });
  stated_absence_ = response.header("x-error-code") == "EntryNotFound";
  if (response.status == 404 && (stated_absence_ || !response.headers.contains("x-error-code")))
    return std::nullopt;
  require_success(address, response);

  const auto header_or = [&](const std::string& header, const std::string& otherwise) {
    return response.headers.contains(header) ? response.header(header) : otherwise;
  };
  const std::string length = response.redirect.empty() ? response.header("content-length") : "";
  RemoteFile file{.name = name,
                  .commit = header_or("x-repo-commit", is_hash(revision) ? revision : ""),
                  .etag = header_or("x-linked-etag", response.header("etag")),
                  .size = std::max<std::int64_t>(number_in(header_or("x-linked-size", length)), 0)};
  if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  if (!is_plain_name(file.commit) || !is_plain_name(file.etag) ||
      (is_hash(revision) && file.commit != revision))
    throw Error(address,
                " did not answer as a model hub does, with its commit and an ETag; check HF_ENDPOINT");
  return file;
}

// The hub marks its own 404. Some mirrors never do, and a proxy's may pass.
std::variant<RemoteFile, Absence> Repository::look_up(const std::string& commit, const std::string& name) {
  std::optional<bool> listed;
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (const auto file = find(commit, name)) return *file;
    if (stated_absence_) return Absence::stated;
    listed = lists(commit, name);
    if (listed == false) return Absence::unlisted;
    if (attempt == 0 && name == "tokenizer_config.json")  // without it, a cased model is lower-cased
      std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  if (!listed) return Absence::doubtful;
  throw Error("cannot download ", url(commit, name),
              ": HTTP 404, though the model lists it; try again later");
}

// Nothing if the hub gives no whole list of the commit's files.
std::optional<bool> Repository::lists(const std::string& commit, const std::string& name) {
  if (!listing_) {
    listing_.emplace();
    try {
      std::string body;
      const Response response =
          follow(concat(endpoint_, "/api/models/", id_, "/tree/", commit, "?recursive=true&expand=false"), {},
                 [&](const Response&, std::string_view bytes) {
                   body += bytes;
                   if (body.size() > 10'000'000) throw Error("the list is too long");
                 });
      if (response.header("link").contains("next")) return std::nullopt;
      for (const Json& entry : parse_json(body, "the list", Json::value_t::array))
        listing_->push_back(Config(entry, "the list").get<std::string>("path"));
    } catch (const Error&) {
      listing_->clear();
    }
  }
  return listing_->empty() ? std::nullopt : std::optional(std::ranges::count(*listing_, name) > 0);
}

void Repository::download(const RemoteFile& file, PendingFile& out) {
  if (file.size > 10'000'000 && !disabled("PROGRESS_BARS"))
    note(concat("downloading ", file.name, " of ", id_, " (", (file.size + 500'000) / 1'000'000, " MB)"));
  for (int attempt = 0; attempt < 2; ++attempt) {
    out.truncate();
    receive(file, out);
    if (agrees_with_etag(out.temporary(), file.etag)) return;
  }
  throw Error("cannot download ", url(file.commit, file.name), ": twice its contents did not have the hash ",
              file.etag, "; check any proxy or HF_ENDPOINT, or try again later");
}

void Repository::receive(const RemoteFile& file, PendingFile& out) {
  const std::string address = url(file.commit, file.name);
  const bool shows_progress = !disabled("PROGRESS_BARS");
  std::string validator;  // of the bytes that `out` holds
  const auto attempt = [&] {
    if (out.size() == file.size) out.truncate();
    Progress progress(file.name, "MB");
    std::int64_t size = out.size(), received = 0;
    const auto append = [&](const Response& response, std::string_view bytes) {
      if (received == 0 && response.status != 206) {
        out.truncate(size = 0);
        validator = validator_of(response, file);
      } else if (received == 0 &&
                 !response.header("content-range").starts_with(concat("bytes ", size, '-'))) {
        out.truncate();
        throw ConnectionLost("the server sent the wrong part of the file");
      }
      size += std::ssize(bytes);
      received += std::ssize(bytes);
      if (file.size > 0 && size > file.size)
        throw Error("the server sent more than the ", file.size, " bytes that it announced");
      out.write(bytes);
      const auto done = static_cast<double>(received), left = static_cast<double>(file.size - size);
      if (shows_progress)
        progress.update(done / 1e6, file.size > 0 ? std::optional(done / (done + left)) : std::nullopt);
    };
    std::vector<std::string> headers;
    if (size > 0) headers = {concat("Range: bytes=", size, '-'), "If-Range: " + validator};
    Response response = follow(address, headers, append);
    if (response.status == 416) out.truncate();
    if (response.status == 416 || (response.status < 400 && size < file.size))
      throw ConnectionLost("the file ended early");
    return response;
  };
  require_success(address, persist(address, attempt, &out));
}

}  // namespace attend::cli::hub
