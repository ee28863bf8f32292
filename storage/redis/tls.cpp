#include "storage/redis/tls.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "storage/redis/refusal.hpp"

namespace backlot {
namespace {

SSL_CTX* tls_context() {
  static SSL_CTX* const context = [] {
    SSL_CTX* created = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_verify(created, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_default_verify_paths(created);
    SSL_CTX_set_default_passwd_cb(created, [](char*, int, int, void*) { return -1; });  // Or it would ask the terminal.
    return created;
  }();
  return context;
}

void load_files(SSL* tls, const RedisUrl& url, const RedisTls& files) {
  const auto require = [&](bool loaded, std::string_view option, const std::string& file, std::string_view content) {
    if (loaded) return;
    ERR_clear_error();
    throw redis_failure(
        url.where(), errc::redis_refused,
        fmt::format("{} in --redis is {}, which is not a readable file with {} in PEM.", option, file, content));
  };
  if (!files.authority.empty()) {
    X509_STORE* const trusted = X509_STORE_new();
    SSL_set0_verify_cert_store(tls, trusted);
    require(X509_STORE_load_file(trusted, files.authority.c_str()) == 1, "ssl_ca_certs", files.authority,
            "a certificate");
  }
  if (files.certificate.empty()) return;
  require(SSL_use_certificate_chain_file(tls, files.certificate.c_str()) == 1, "ssl_certfile", files.certificate,
          "a certificate");
  const std::string& key = files.key.empty() ? files.certificate : files.key;
  require(SSL_use_PrivateKey_file(tls, key.c_str(), SSL_FILETYPE_PEM) == 1 && SSL_check_private_key(tls) == 1,
          "ssl_keyfile", key, "the certificate's unencrypted key");
}

}  // namespace

TlsStream start_tls(int socket, const RedisUrl& url, const RedisTls& files) {
  TlsStream stream{SSL_new(tls_context()), SSL_free};
  SSL* const tls = stream.get();
  load_files(tls, url, files);
  SSL_set_fd(tls, socket);
  SSL_set_tlsext_host_name(tls, url.address.host.c_str());
  SSL_set1_host(tls, url.address.host.c_str());
  if (SSL_connect(tls) == 1) return stream;

  const std::optional<std::string> refusal = certificate_refusal(*tls);
  if (const long problem = SSL_get_verify_result(tls); problem != X509_V_OK) {
    throw redis_failure(url.where(), errc::redis_refused,
                        fmt::format("its certificate is not trusted ({}). Name the certificate of the authority that "
                                    "signed it, with ?ssl_ca_certs=FILE in --redis or with SSL_CERT_FILE.",
                                    X509_verify_cert_error_string(problem)));
  }
  if (refusal) throw redis_failure(url.where(), errc::redis_refused, *refusal);
  throw redis_failure(url.where(), errc::redis_unavailable,
                      "the TLS handshake failed. If this server has no TLS, use redis:// and not rediss://.");
}

std::optional<std::string> certificate_refusal(SSL& stream) {
  const auto last_reason = [] { return ERR_GET_REASON(ERR_peek_last_error()); };
  if (last_reason() < SSL_AD_REASON_OFFSET && SSL_is_init_finished(&stream)) {
    // A write that failed has left the server's alert unread.
    ::fcntl(SSL_get_fd(&stream), F_SETFL, O_NONBLOCK);
    char byte = 0;
    SSL_read(&stream, &byte, 1);
  }
  const int alert = last_reason() - SSL_AD_REASON_OFFSET;
  ERR_clear_error();
  if (!SSL_get_certificate(&stream)) {
    if (alert != SSL_AD_CERTIFICATE_REQUIRED && alert != SSL_AD_HANDSHAKE_FAILURE) return std::nullopt;
    return "it wants a client certificate. Add ?ssl_certfile=FILE&ssl_keyfile=FILE to --redis.";
  }
  const bool about_certificate =
      (alert >= SSL_AD_BAD_CERTIFICATE && alert <= SSL_AD_CERTIFICATE_UNKNOWN) || alert == SSL_AD_UNKNOWN_CA;
  if (!about_certificate) return std::nullopt;
  return fmt::format("it refused the client certificate ({}). Give ssl_certfile one that its authority has signed.",
                     SSL_alert_desc_string_long(alert));
}

}  // namespace backlot
