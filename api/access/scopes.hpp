#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "storage/jobs/job_store.hpp"
#include "storage/jobs/key_store.hpp"

/// What a token may do and see. A key that was shown itself passes every check here. The checks throw Failures.
namespace backlot {

struct Scope {
  std::string_view name;
  bool by_default = false;
  bool keeps_to_metadata = true;  ///< If not, it opens what all of a team's end users have.
};

std::span<const Scope> token_scopes();

/// A route is named like "GET /v1/videos/{id}".
bool takes_tokens(std::string_view route);

/// Refuses a route that the token's scopes do not open, and a job in its {id} that the token does not see. May block.
void check_scope(JobStore& store, const ApiKey& key, std::string_view route, const std::string& id);

/// A job that lacks the token's metadata is as missing as another tenant's.
JobAnswer seen_by(const ApiKey& key, JobAnswer answer);

/// Adds the token's metadata, and refuses any that contradicts it.
void bind_metadata(const ApiKey& key, std::map<std::string, std::string>& metadata);

/// A name can be guessed, and an id cannot. So only a token that may list the assets may use or give a name.
void check_asset_name(const ApiKey& key, std::string_view id_or_name);

/// The same for all tokens with the same metadata. Empty if there is none.
std::string holder_mark(const ApiKey& key);

/// A token's keys are apart from its team's, and from those of tokens for other end users.
std::string own_idempotency_key(const ApiKey& key, std::string_view given);

}  // namespace backlot
