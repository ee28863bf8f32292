#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/jobs/key_store.hpp"

/// A token reads blt_<the digits of its key's id, if that has one>.<its terms>.<their signature>. It says all that
/// there is to know of it, so nothing is stored.
namespace backlot {

/// By its look alone.
bool is_token(std::string_view text);

/// The id of the stored key that it claims to be from. Empty if it names none.
std::string key_of_token(std::string_view token);

std::string write_token(const std::string& key_id, const TokenTerms& terms, std::string_view secret);

/// Nothing unless `secret` signed it.
std::optional<TokenTerms> read_token(std::string_view token, std::string_view secret);

}  // namespace backlot
