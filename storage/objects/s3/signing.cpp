#include "storage/objects/s3/signing.hpp"

#include "storage/objects/aws/signature.hpp"

namespace backlot::s3 {
namespace {

std::string path_of(const S3Settings& settings, const Request& request) {
  return aws::escaped(settings.bucket_path + '/' + (request.key.empty() ? "" : settings.prefix + request.key), "/");
}

aws::Message message_of(const S3Settings& settings, const Request& request) {
  aws::Message message{request.method, path_of(settings, request), request.query, request.headers};
  message.headers["host"] = settings.host();
  return message;
}

}  // namespace

std::string url_of(const S3Settings& settings, const Request& request) {
  const std::string query = aws::query_text(request.query);
  return settings.origin + path_of(settings, request) + (query.empty() ? "" : '?' + query);
}

void sign(const S3Settings& settings, const aws::Credentials& credentials, Request& request,
          const std::string& body_sha256, std::time_t now) {
  aws::Message message = message_of(settings, request);
  message.headers["x-amz-content-sha256"] = body_sha256;
  aws::Signer{credentials, settings.region, "s3", now}.sign(message, body_sha256);
  request.headers = std::move(message.headers);
}

std::string presigned_url(const S3Settings& settings, const aws::Credentials& credentials, const std::string& key,
                          std::chrono::seconds lifetime, std::time_t now) {
  const Request request{.key = key};
  const aws::Signer signer{credentials, settings.region, "s3", now};
  return url_of(settings, request) + '?' + signer.presign(message_of(settings, request), lifetime);
}

}  // namespace backlot::s3
