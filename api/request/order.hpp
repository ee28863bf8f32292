#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/request/framing.hpp"
#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {

enum class ReplyForm {
  job,           ///< At once, with the queued job.
  blocking_url,  ///< When the job ends, with a link to the video.
  blocking_b64,  ///< When the job ends, with the video inside the JSON.
  sse,           ///< As server-sent events.
  mp4,           ///< When the job ends, with the video's own bytes.
};

/// What matters of a POST that asks for a video. A header that was not sent is empty.
struct RawSubmission {
  std::string_view content_type;
  Content body;
  std::string_view prefer;
  bool sync_route = false;       ///< It came to /v1/videos/sync.
  bool extension_route = false;  ///< It came to /v1/videos/extensions.
};

/// Which video to extend: one of the two is given.
struct VideoReference {
  std::string id;
  Content file;
};

/// Media that has not been opened yet. One of its four places is given.
struct MediaSource {
  std::string param;  ///< The field that it came in.
  Content file;
  std::string url;
  std::string asset;                    ///< Its id or its name.
  std::string video;                    ///< The id of a finished one.
  MediaKind kind = MediaKind::unknown;  ///< So far as its label or its first bytes tell.
};

/// A first or last frame.
struct ImageInput : MediaSource {
  InputRole role = InputRole::first_frame;
};

struct ReferenceInput : MediaSource {
  double start_seconds = 0;
  bool sound_only = false;  ///< It was given as a sound, so a video's pictures are not meant.
  bool needs_sound = false;
  /// Its field keeps no order among kinds. Such references follow the others: images, then videos, then sounds.
  bool grouped = false;
};

/// How an image is brought to a size of another shape.
enum class Fit {
  cover,    ///< Cropped about its centre.
  contain,  ///< Whole, between black bars.
  stretch,
};

/// What a request says, whatever its dialect and encoding. It follows its family's rules, but owes nothing to this
/// server's defaults.
struct Order {
  std::string model;
  std::string prompt;
  Framing framing;
  std::optional<int> fps;  ///< Only if its family has a choice.
  std::optional<int> frames;
  std::optional<double> seconds;  ///< That the frames were counted from, if they were.
  std::optional<std::int64_t> steps;
  std::optional<std::uint64_t> seed;
  Parameters parameters;
  std::vector<ImageInput> images;  ///< The first frame before the last.
  bool images_are_bare =
      false;  ///< Nothing says that they are keyframes, so a model for references takes them as those.
  std::vector<ReferenceInput> references;
  bool length_follows_sound = false;       ///< That of its one video or sound.
  std::optional<std::vector<Lora>> loras;  ///< With only their names and scales.
  std::optional<Fit> fit;
  bool shape_follows_image = false;
  std::optional<VideoReference> video;
  std::optional<Priority> priority;
  std::map<std::string, std::string> metadata;
  std::string webhook_url;

  ReplyForm reply = ReplyForm::job;
  std::vector<Warning> warnings;
  /// Why a field that nothing here follows forbids a new job. A job that was already accepted may still be found.
  std::optional<Error> refusal;
};

/// Gives the family whose rules apply, from as much of the order as has been read: its `model` and its `video`.
using FamilyChooser = std::function<const ModelFamily&(const Order&)>;

/// Reads a request in any of the dialects, within the bounds of limits.hpp. Throws a Failure that blames the request.
Order read_order(const RawSubmission& raw, const FamilyChooser& choose_family);

}  // namespace backlot
