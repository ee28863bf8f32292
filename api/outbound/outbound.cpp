#include "api/outbound/outbound.hpp"

#include <array>
#include <memory>

#include <curl/curl.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_header_bytes = 64 * 1024;

[[noreturn]] void fail(ErrorCode code, std::string message) {
  throw Failure{Blame::dependency, code, std::move(message)};
}

void check_patience(const OutboundRequest& request, const Destination& destination, Clock::time_point deadline) {
  if (request.stop.stop_requested())
    fail(errc::stopped, fmt::format("the request to {} was stopped", destination.host));
  if (Clock::now() < deadline) return;
  fail(errc::timed_out, fmt::format("{} did not answer in full within {:g} s", destination.host,
                                    std::chrono::duration<double>{request.timeout}.count()));
}

/// One request and its reply, on a connection of its own.
class HttpCall {
public:
  HttpCall(const OutboundRequest& request, const Destination& destination)
      : request_{request}, destination_{destination} {
    if (!curl_ || !multi_) throw std::bad_alloc{};
    set(CURLOPT_URL, destination.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PROXY, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "backlot");
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_HEADERFUNCTION, &on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &on_body);
    set(CURLOPT_WRITEDATA, this);
    pin_addresses();

    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method != "GET") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.data());
    }
    append(headers_, "Expect:");
    for (const auto& [name, value] : request.headers) append(headers_, fmt::format("{}: {}", name, value));
    set(CURLOPT_HTTPHEADER, headers_.get());
    curl_multi_add_handle(multi_.get(), curl_.get());
  }
  HttpCall(const HttpCall&) = delete;
  ~HttpCall() { curl_multi_remove_handle(multi_.get(), curl_.get()); }

  OutboundReply run(Clock::time_point deadline) {
    const std::stop_callback wake{request_.stop, [this] { curl_multi_wakeup(multi_.get()); }};
    for (int running = 1; curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
      if (has_enough() && (left <= 0 || request_.stop.stop_requested())) return std::move(reply_);
      check_patience(request_, destination_, deadline);
      curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(left), nullptr);
    }
    if (spool_failure_) std::rethrow_exception(spool_failure_);
    int more = 0;
    const CURLMsg* const outcome = curl_multi_info_read(multi_.get(), &more);
    const CURLcode result = outcome ? outcome->data.result : CURLE_FAILED_INIT;
    if (result == CURLE_OK || has_enough()) return std::move(reply_);
    if (too_large_) {
      fail(errc::reply_too_large, fmt::format("{} sent more than {} bytes", destination_.host,
                                              headers_ended_ ? request_.max_bytes : max_header_bytes));
    }
    // curl's own account of a failure to connect would name the stand-in for the host.
    const bool detailed = reason_[0] != '\0' && result != CURLE_COULDNT_CONNECT;
    fail(errc::unreachable, fmt::format("the request to {} port {} failed: {}", destination_.host, destination_.port,
                                        detailed ? reason_.data() : curl_easy_strerror(result)));
  }

  /// Empty unless the reply was a redirect.
  std::string next_url() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
    return url ? url : "";
  }

private:
  using List = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

  template <class Value>
  void set(CURLoption option, Value value) {
    invariant(curl_easy_setopt(curl_.get(), option, value) == CURLE_OK, "libcurl takes our options");
  }

  static void append(List& list, const std::string& line) {
    list.reset(curl_slist_append(list.release(), line.c_str()));
  }

  /// Whatever curl makes of the URL's host, it connects to a stand-in name that has just the checked addresses. The
  /// Host header and the certificate's check still go by the URL.
  void pin_addresses() {
    std::string addresses;
    for (const std::string& address : destination_.addresses) {
      if (!addresses.empty()) addresses += ',';
      addresses += address.find(':') == std::string::npos ? address : "[" + address + "]";
    }
    append(stand_in_, fmt::format("::checked.invalid:{}", destination_.port));
    append(pinned_, fmt::format("checked.invalid:{}:{}", destination_.port, addresses));
    set(CURLOPT_CONNECT_TO, stand_in_.get());
    set(CURLOPT_RESOLVE, pinned_.get());
  }

  bool has_enough() const { return request_.body_optional && headers_ended_; }

  static std::size_t on_header(char* bytes, std::size_t /*one*/, std::size_t count, void* hop) {
    HttpCall& self = *static_cast<HttpCall*>(hop);
    self.header_bytes_ += count;
    self.too_large_ = self.header_bytes_ > max_header_bytes;
    if (self.too_large_) return 0;
    const std::string_view line{bytes, count};
    self.take_header(line.substr(0, line.find_last_not_of(" \t\r\n") + 1));
    return count;
  }

  void take_header(std::string_view line) {
    if (headers_ended_) return;  // A trailer.
    if (line.empty()) {
      long status = 0;
      curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
      reply_.status = static_cast<int>(status);
      headers_ended_ = status >= 200;
      if (!headers_ended_) reply_.headers.clear();
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string name{line.substr(0, colon)};
      for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      reply_.headers[name] = line.substr(std::min(line.find_first_not_of(" \t", colon + 1), line.size()));
    }
  }

  static std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t count, void* hop) {
    HttpCall& self = *static_cast<HttpCall*>(hop);
    Spool* const spool = self.reply_.status / 100 == 2 ? self.request_.download : nullptr;
    if (self.request_.download && !spool) return count;
    const std::size_t taken =
        std::min(count, self.request_.max_bytes - (spool ? spool->size() : self.reply_.body.size()));
    try {
      spool ? spool->add({bytes, taken}) : void(self.reply_.body.append(bytes, taken));
    } catch (const Failure&) {
      self.spool_failure_ = std::current_exception();  // It must not pass through libcurl.
      return 0;
    }
    self.too_large_ = taken < count;
    return taken;
  }

  const OutboundRequest& request_;
  const Destination& destination_;
  OutboundReply reply_;
  std::size_t header_bytes_ = 0;
  bool headers_ended_ = false;
  bool too_large_ = false;
  std::exception_ptr spool_failure_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  List headers_{nullptr, &curl_slist_free_all};
  List stand_in_{nullptr, &curl_slist_free_all};
  List pinned_{nullptr, &curl_slist_free_all};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), &curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), &curl_easy_cleanup};
};

}  // namespace

OutboundReply send(const OutboundRequest& request, const UrlPolicy& policy) {
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const Clock::time_point deadline = Clock::now() + request.timeout;
  OutboundRequest next = request;
  for (int followed = 0;; ++followed) {
    const Destination destination = find_destination(next.url, policy, deadline, request.stop);
    check_patience(request, destination, deadline);
    if (destination.addresses.empty())
      fail(errc::unreachable, fmt::format("the name {} does not resolve", destination.host));

    HttpCall hop{next, destination};
    OutboundReply reply = hop.run(deadline);
    next.url = hop.next_url();
    if (request.redirects == 0 || next.url.empty()) return reply;
    if (followed == request.redirects) {
      fail(errc::too_many_redirects, fmt::format("the URL redirects more than {} times", request.redirects));
    }
    next.method = "GET";
    next.headers.clear();
  }
}

}  // namespace backlot
