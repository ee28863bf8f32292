// A multipart body whose boundary is "b".

#include "api/request/form.hpp"
#include "api/request/limits.hpp"
#include "scheduler/base/error.hpp"
#include "tests/fuzz/target.hpp"

void fuzz(std::string_view input) {
  const std::vector<backlot::FormPart> parts = backlot::parse_multipart(input, "b");
  backlot::invariant(parts.size() <= backlot::request_limits::form_fields, "the count of parts is bounded");
  const char* after = input.data();
  for (const backlot::FormPart& part : parts) {
    if (part.content.empty()) continue;
    backlot::invariant(part.content.begin() >= after && part.content.end() <= input.end(),
                       "parts lie in the body, in order");
    after = part.content.end();
  }
}
