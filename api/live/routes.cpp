#include "api/live/routes.hpp"

#include "api/request/text.hpp"
#include "api/videos/video_object.hpp"

namespace backlot {

Answer open_socket(const Call& call) {
  if (request::lowercase(call.request.header("upgrade")) != "websocket") {
    throw Failure{Blame::request, errc::invalid_value, "/ws is a WebSocket. To try it in a browser, open /studio."};
  }
  if (call.api.draining)
    throw Failure{Blame::dependency, errc::shutting_down, "This server is shutting down. Try again."};
  return LiveClient{call.key, origin_of(call.api, call.request)};
}

}  // namespace backlot
