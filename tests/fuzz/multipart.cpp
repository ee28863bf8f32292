// A multipart body whose boundary is "b".

#include "api/request/form.hpp"
#include "api/request/limits.hpp"
#include "scheduler/base/error.hpp"
#include "tests/fuzz/target.hpp"

void fuzz(std::string_view input) {
  const std::vector<backlot::FormPart> parts = backlot::parse_multipart(backlot::Content{std::string{input}}, "b");
  backlot::invariant(parts.size() <= backlot::request_limits::form_fields, "the count of parts is bounded");
  std::int64_t after = 0;
  for (const backlot::FormPart& part : parts) {
    if (part.content.empty()) continue;
    const std::int64_t end = part.content.offset() + part.content.size();
    backlot::invariant(part.content.offset() >= after && end <= std::ssize(input), "parts lie in the body, in order");
    after = end;
  }
}
