#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

#include "storage/objects/aws/credentials.hpp"

/// AWS Signature Version 4. libcurl has it too, but cannot presign.
namespace backlot::aws {

using Fields = std::map<std::string, std::string>;

std::string escaped(std::string_view text, std::string_view also_plain = {});
/// "a=1&b=2", which is also the body of a form.
std::string query_text(const Fields& fields);

/// A service's URL, in the parts that are signed.
struct Endpoint {
  std::string origin;  ///< Scheme, host and port.
  std::string path;    ///< With no slash at its end.

  static Endpoint of(const std::string& url);
  std::string host() const { return origin.substr(origin.find("://") + 3); }
};

struct Message {
  std::string method;
  std::string path;  ///< Escaped.
  Fields query;
  Fields headers;  ///< Names in lower case. One must be "host".
};

struct Signer {
  Credentials credentials;
  std::string region;
  std::string service;
  std::time_t now = 0;

  /// Adds the headers that authorise the message.
  void sign(Message& message, const std::string& body_sha256) const;
  /// The query that authorises it instead, for that long.
  std::string presign(Message message, std::chrono::seconds lifetime) const;
};

}  // namespace backlot::aws
