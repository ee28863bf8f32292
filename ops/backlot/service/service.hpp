#pragma once

#include <memory>
#include <string>

#include "ops/backlot/service/options.hpp"

namespace backlot {

class Supervisor;

/// One `backlot serve` or `backlot worker`, put together and running. Throws a Failure that says what to change if it
/// cannot start.
class Service {
public:
  explicit Service(const ServiceOptions& options);
  ~Service();

  /// Where the API listens.
  std::string url() const;

  /// To be called several times a second. False, with the reason logged, if the process must exit.
  bool tend();

  /// Blocks until a group of this process is warm, and throws if one fails to load. False if `give_up` said so first.
  bool await_ready(bool (*give_up)());

  /// Stops taking work, and finishes or hands back what is in hand.
  void drain();

  Supervisor& supervisor();

private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace backlot
