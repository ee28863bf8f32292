#pragma once

#include <memory>
#include <optional>
#include <string>

#include "storage/redis/url.hpp"

struct ssl_st;

namespace backlot {

using TlsStream = std::unique_ptr<ssl_st, void (*)(ssl_st*)>;

/// Shakes hands over `socket`, which is connected to `url`. Throws as RedisConnection does.
TlsStream start_tls(int socket, const RedisUrl& url, const RedisTls& files);

/// After a read or a write has failed: what to do, if the server turned down this client's certificate or its lack of
/// one. TLS 1.3 says so only after the handshake.
std::optional<std::string> certificate_refusal(ssl_st& stream);

}  // namespace backlot
