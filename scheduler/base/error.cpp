#include "scheduler/base/error.hpp"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(Blame, "request", "group", "dependency")
BACKLOT_JSON(Error, blame, code, message, param)

Error current_error() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure.error();
  } catch (const std::exception& exception) {
    return {Blame::group, errc::internal_error, exception.what()};
  } catch (...) {
    return {Blame::group, errc::internal_error, "an exception of unknown type"};
  }
}

void throw_errno(Blame blame, ErrorCode code, std::string_view doing) {
  const int number = errno;
  if (blame == Blame::dependency && (number == ENOSPC || number == EDQUOT)) code = errc::disk_full;
  const char* const remedy = number == EMFILE ? "; raise the limit (ulimit -n)" : "";
  throw Failure{blame, code, fmt::format("{}: {}{}", doing, std::generic_category().message(number), remedy)};
}

void invariant(bool holds, std::string_view what, std::source_location where) {
  if (holds) return;
  fmt::print(stderr, "{}:{}: broken invariant: {}\n", where.file_name(), where.line(), what);
  std::abort();
}

}  // namespace backlot
