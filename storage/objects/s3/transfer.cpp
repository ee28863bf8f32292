#include "storage/objects/s3/transfer.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"
#include "storage/objects/aws/http.hpp"

namespace backlot::s3 {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_spare_lines = 16;
constexpr std::size_t max_buffered_bytes = 256 * 1024;

}  // namespace

Bucket::Bucket(S3Settings settings) : settings_{std::move(settings)} { curl_global_init(CURL_GLOBAL_DEFAULT); }

Bucket::Connection Bucket::borrow() {
  const std::lock_guard lock{mutex_};
  if (spare_.empty()) return {curl_multi_init(), &curl_multi_cleanup};
  Connection line = std::move(spare_.back());
  spare_.pop_back();
  return line;
}

void Bucket::give_back(Connection line) {
  const std::lock_guard lock{mutex_};
  if (line && spare_.size() < max_spare_lines) spare_.push_back(std::move(line));
}

Transfer::Loan::~Loan() {
  curl_multi_remove_handle(line.get(), curl.get());
  curl.reset();
  bucket.give_back(std::move(line));
}

Transfer::Transfer(Bucket& bucket, Request request, const Body* body)
    : credentials_{bucket.settings().keyring->get(std::time(nullptr))}, body_{body}, loan_{bucket} {
  CURL* const curl = loan_.curl.get();
  if (!curl || !loan_.line) throw std::bad_alloc{};
  const S3Settings& settings = bucket.settings();
  if (body && !body->md5.empty()) request.headers["content-md5"] = body->md5;
  sign(settings, credentials_, request, body ? body->sha256 : sha256_hex(""), std::time(nullptr));
  headers_.reset(curl_slist_append(nullptr, "Expect:"));
  for (const auto& [name, value] : request.headers) {
    headers_.reset(curl_slist_append(headers_.release(), fmt::format("{}: {}", name, value).c_str()));
  }
  aws::aim(curl, url_of(settings, request), settings.ca_bundle);
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
  // With HTTP/2, libcurl would go on buffering a reply that is paused.
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason_.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &on_receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, this);
  if (body) {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, curl_off_t{body->bytes});
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, &on_send);
    curl_easy_setopt(curl, CURLOPT_READDATA, this);
  }
  curl_multi_add_handle(loan_.line.get(), curl);
  wait_for_bytes();
}

long Transfer::status() const {
  long status = 0;
  curl_easy_getinfo(loan_.curl.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string Transfer::header(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(loan_.curl.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

std::size_t Transfer::read(std::span<char> room) {
  if (taken_ == received_.size()) {
    received_.clear();
    taken_ = 0;
    if (!result_) curl_easy_pause(loan_.curl.get(), CURLPAUSE_CONT);
    wait_for_bytes();
  }
  const std::size_t count = received_.copy(room.data(), room.size(), taken_);
  taken_ += count;
  return count;
}

void Transfer::wait_for_bytes() {
  const S3Settings& settings = loan_.bucket.settings();
  const auto fail = [&](std::string_view reason) {
    throw Failure{Blame::dependency, errc::store_unavailable, fmt::format("{}: {}", settings.origin, reason)};
  };
  Clock::time_point moved_at = Clock::now();
  while (received_.empty() && !result_) {
    const std::int64_t sent_before = sent_;
    int count = 0;
    curl_multi_perform(loan_.line.get(), &count);
    if (const CURLMsg* const end = curl_multi_info_read(loan_.line.get(), &count)) result_ = end->data.result;
    if (!received_.empty() || result_) break;
    if (sent_ != sent_before) moved_at = Clock::now();
    if (Clock::now() - moved_at > settings.stall) fail(fmt::format("nothing moved for {} ms", settings.stall.count()));
    curl_multi_poll(loan_.line.get(), nullptr, 0, 100, nullptr);
  }
  if (received_.empty() && result_ != CURLE_OK)
    fail(reason_[0] != '\0' ? reason_.data() : curl_easy_strerror(*result_));
}

std::size_t Transfer::on_send(char* room, std::size_t /*one*/, std::size_t count, void* transfer) {
  Transfer& self = *static_cast<Transfer*>(transfer);
  try {
    count = self.body_->read(self.sent_, {room, count});
  } catch (const Failure&) {
    return CURL_READFUNC_ABORT;
  }
  self.sent_ += static_cast<std::int64_t>(count);
  return count;
}

std::size_t Transfer::on_receive(char* bytes, std::size_t /*one*/, std::size_t count, void* transfer) {
  std::string& received = static_cast<Transfer*>(transfer)->received_;
  if (received.size() >= max_buffered_bytes) return CURL_WRITEFUNC_PAUSE;
  received.append(bytes, count);
  return count;
}

}  // namespace backlot::s3
