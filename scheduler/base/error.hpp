#pragma once

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

#include "scheduler/base/error_code.hpp"

namespace backlot {

/// Whose fault an error is, which decides what the caller does next.
enum class Blame {
  request,     ///< The input is wrong: refuse it, or fail the job.
  group,       ///< This host, its GPUs or its checkpoint: retry elsewhere, at the cost of an attempt.
  dependency,  ///< Redis or the object store: retry later, at no cost to the job.
};

struct Error {
  Blame blame = Blame::group;
  ErrorCode code = errc::internal_error;
  std::string message;  ///< For a person: the cause and, where there is one, the remedy.
  std::string param;    ///< The request field at fault, if any.

  bool operator==(const Error&) const = default;
};

/// The one exception that backlot throws. It becomes an Error again wherever it would cross a thread or a process.
class Failure : public std::runtime_error {
public:
  explicit Failure(Error error) : std::runtime_error{error.message}, error_{std::move(error)} {}
  Failure(Blame blame, ErrorCode code, std::string message, std::string param = {})
      : Failure{Error{blame, code, std::move(message), std::move(param)}} {}

  const Error& error() const { return error_; }

private:
  Error error_;
};

/// The exception being handled, as an Error. Anything but a Failure is the group's "internal_error".
Error current_error();

/// Throws for a system call that failed with `errno`: "<doing>: <the system's reason>".
[[noreturn]] void throw_errno(Blame blame, ErrorCode code, std::string_view doing);

/// Aborts on a mistake of our own, in release builds too.
void invariant(bool holds, std::string_view what, std::source_location where = std::source_location::current());

BACKLOT_DECLARE_JSON(Error);

}  // namespace backlot
