#include "storage/objects/s3/calls.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <openssl/evp.h>

#include "scheduler/base/crypto.hpp"

namespace backlot::s3 {
namespace {

/// In base64. Empty where OpenSSL forbids MD5.
std::string md5_of(const Body& body) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(), &EVP_MD_CTX_free};
  if (!context || EVP_DigestInit(context.get(), EVP_md5()) != 1) return "";
  std::vector<char> room(Spool::block_bytes);
  std::int64_t offset = 0;
  while (true) {
    const std::size_t count = body.read(offset, room);
    if (count == 0) break;
    EVP_DigestUpdate(context.get(), room.data(), count);
    offset += static_cast<std::int64_t>(count);
  }
  std::array<char, 16> digest{};
  EVP_DigestFinal(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return to_base64({digest.data(), digest.size()});
}

Body with_md5(Body body) {
  body.md5 = md5_of(body);
  return body;
}

bool is_stale(const std::string& code) {
  return code == "ExpiredToken" || code == "TokenRefreshRequired" || code == "InvalidToken" ||
         code == "InvalidAccessKeyId";
}

std::string advice(const S3Settings& settings, const Transfer& transfer, const std::string& code,
                   const std::string& reason) {
  if (const std::string region = transfer.header("x-amz-bucket-region"); !region.empty() && region != settings.region) {
    return fmt::format("the bucket is in another region, so set AWS_REGION={}", region);
  }
  if (code == "RequestTimeTooSkewed") return "set this machine's clock, and keep it right with NTP";
  if (is_stale(code)) {
    return fmt::format(
        "the credentials from {} have expired or are unknown to the store; give it new ones, or use a role, whose "
        "credentials are renewed",
        settings.keyring->source_name());
  }
  if (code.starts_with("KMS.") || reason.find("kms:") != std::string::npos) {
    return "the bucket encrypts with KMS, so its key must be enabled and allow kms:GenerateDataKey and kms:Decrypt";
  }
  if (code == "PathStyleRequestNotAllowed" || code == "SecondLevelDomainForbidden") {
    return "this store wants the bucket in the host's name, so set AWS_S3_ADDRESSING_STYLE=virtual";
  }
  return "check the bucket's name and policy, and the credentials from " + settings.keyring->source_name();
}

}  // namespace

Body body_of(std::string_view bytes) {
  const auto read = [bytes](std::int64_t offset, std::span<char> room) {
    return bytes.copy(room.data(), room.size(), offset);
  };
  return with_md5({std::ssize(bytes), sha256_hex(bytes), read});
}

Body body_of(const Content& content) {
  const auto read = [&content](std::int64_t offset, std::span<char> room) {
    return content.read(offset, std::ssize(room)).copy(room.data(), room.size());
  };
  return with_md5({content.size(), content.sha256(), read});
}

std::string read_xml(Transfer& transfer) {
  constexpr std::size_t max_xml_bytes = 8 << 20;
  std::string xml;
  std::array<char, 16 * 1024> room;
  while (const std::size_t count = xml.size() < max_xml_bytes ? transfer.read(room) : 0) xml.append(room.data(), count);
  return xml;
}

void check_status(const Bucket& bucket, const Request& request, Transfer& transfer) {
  const long status = transfer.status();
  if (status / 100 == 2) return;
  const std::string xml = read_xml(transfer);
  const std::string code = text_of(xml, "Code");
  const S3Settings& settings = bucket.settings();
  std::string message = fmt::format("{} {} was answered with {} {} ({:.200})", request.method,
                                    url_of(settings, {.key = request.key}), status, code, text_of(xml, "Message"));
  if (code == "NoSuchKey") throw Failure{Blame::dependency, errc::object_missing, message};

  // These are 400s, but they tell of a body that was slow or was damaged on its way, or of a busy KMS.
  constexpr std::array passing{"RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch",
                               "KMS.ThrottlingException"};
  // An upload in parts that the store has forgotten can be begun again.
  if (code == "NoSuchUpload" || (status >= 500 && status != 501) || status == 408 || status == 409 || status == 429 ||
      std::ranges::count(passing, code) > 0) {
    throw Failure{Blame::dependency, errc::store_unavailable, message};
  }
  if (is_stale(code) && settings.keyring->replace(transfer.credentials(), std::time(nullptr))) {
    throw Failure{Blame::dependency, errc::store_unavailable, message};
  }
  throw Failure{Blame::dependency, errc::store_refused,
                message + "; " + advice(settings, transfer, code, text_of(xml, "Message"))};
}

std::string call(Bucket& bucket, const Request& request, const Body* body) {
  return retrying(bucket, [&] {
    Transfer transfer{bucket, request, body};
    check_status(bucket, request, transfer);
    return read_xml(transfer);
  });
}

}  // namespace backlot::s3
