#pragma once

#include <chrono>
#include <ctime>
#include <map>
#include <string>

#include "storage/objects/s3/settings.hpp"

namespace backlot::s3 {

struct Request {
  std::string method = "GET";
  std::string key;  ///< Without the store's prefix. Empty for the bucket itself.
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  ///< Names in lower case.
};

std::string url_of(const S3Settings& settings, const Request& request);

/// Adds the headers that authorise a request. The store will refuse a body that does not have this hash.
void sign(const S3Settings& settings, const aws::Credentials& credentials, Request& request,
          const std::string& body_sha256, std::time_t now);

std::string presigned_url(const S3Settings& settings, const aws::Credentials& credentials, const std::string& key,
                          std::chrono::seconds lifetime, std::time_t now);

}  // namespace backlot::s3
