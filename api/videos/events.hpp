#pragma once

#include <map>
#include <memory>
#include <string>

#include "api/context.hpp"

namespace backlot {

/// One state of a job as a server-sent event. It is written once for all the clients that are to see the same.
///
/// Only a job's last event has its prompts, which may be large and never change. `[DONE]` follows that one.
class JobEvents {
public:
  JobEvents(const ApiContext& api, const Job& job) : api_{api}, job_{job} {}

  std::shared_ptr<const std::string> for_client(const http::Request& request);

private:
  const ApiContext& api_;
  const Job& job_;
  /// By the origin of their links. The last is by the key or token too, which signs its links and may be an operator's.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const std::string>> written_;
};

}  // namespace backlot
