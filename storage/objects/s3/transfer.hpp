#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <curl/curl.h>

#include "storage/objects/s3/signing.hpp"

namespace backlot::s3 {

/// A bucket, and the connections to it that are not in use. Any thread may use it.
class Bucket {
public:
  /// One of libcurl's multi handles, which is what keeps a connection open.
  using Connection = std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)>;

  explicit Bucket(S3Settings settings);

  const S3Settings& settings() const { return settings_; }
  Connection borrow();
  void give_back(Connection line);

private:
  const S3Settings settings_;
  std::mutex mutex_;
  std::vector<Connection> spare_;
};

/// What is uploaded. It can be read again from the start.
struct Body {
  std::int64_t bytes = 0;
  std::string sha256;
  std::function<std::size_t(std::int64_t offset, std::span<char> room)> read;
  std::string md5;  ///< In base64, or empty. A bucket with Object Lock takes no upload without it.
};

/// One try at one request. It moves only while its caller waits, so a reply of any size takes constant memory.
///
/// Throws the dependency's "store_unavailable" if the connection fails or stalls, and as the keyring does.
class Transfer {
public:
  /// Sends the request and waits for the start of its reply.
  Transfer(Bucket& bucket, Request request, const Body* body = nullptr);
  Transfer(const Transfer&) = delete;

  /// What it was signed with.
  const aws::Credentials& credentials() const { return credentials_; }
  long status() const;
  /// Empty if absent.
  std::string header(const char* name) const;

  /// Fills some of `room` with the reply's body. 0 is the end.
  std::size_t read(std::span<char> room);

private:
  /// Takes the request off its line and hands that back, also if the constructor throws.
  struct Loan {
    Bucket& bucket;
    Bucket::Connection line = bucket.borrow();
    std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl{curl_easy_init(), &curl_easy_cleanup};

    ~Loan();
  };

  void wait_for_bytes();
  static std::size_t on_send(char* room, std::size_t one, std::size_t count, void* transfer);
  static std::size_t on_receive(char* bytes, std::size_t one, std::size_t count, void* transfer);

  aws::Credentials credentials_;
  const Body* body_;
  std::int64_t sent_ = 0;
  std::string received_;
  std::size_t taken_ = 0;  ///< Of `received_`.
  std::optional<CURLcode> result_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, &curl_slist_free_all};
  Loan loan_;
};

}  // namespace backlot::s3
