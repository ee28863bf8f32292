#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace backlot {

/// Call it first in a process. OpenSSL would free its state at exit, under actors' threads that are still ending.
void keep_crypto_until_exit();

class Sha256 {
public:
  Sha256();
  void add(std::string_view bytes);
  std::string hex();  ///< Call it once, last.

private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256_hex(std::string_view bytes);

/// Unguessable.
std::string random_bytes(std::size_t count);
std::string random_hex(std::size_t digits);

/// Compares in a time that says nothing of where the two differ.
bool same_secret(std::string_view a, std::string_view b);

std::string hmac_sha256(std::string_view key, std::string_view message);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
/// Nothing unless the text is padded base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace backlot
