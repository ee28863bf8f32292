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
#include "scheduler/job/deliverable.hpp"

namespace backlot {

enum class ReplyForm {
  job,           ///< At once, with the queued job.
  blocking_url,  ///< When the job ends, with a link to the video.
  blocking_b64,  ///< When the job ends, with the video inside the JSON.
  sse,           ///< As server-sent events.
  mp4,           ///< When the job ends, with the video's own bytes.
  preview,       ///< When the job has its next preview, with that.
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
  bool is_default = false;              ///< It was given once for a whole list of requests.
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
  std::optional<MediaShape> prepared;  ///< Of a picture that an earlier job was given, and that is to stay as it is.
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
  std::optional<bool> enhance_prompt;
  std::string original_prompt;  ///< Set if `prompt` is an earlier job's, and was written from this.
  Framing framing;
  std::optional<int> fps;         ///< Only if its family has a choice.
  std::optional<int> frames;      ///< Rounded up to what the model renders, unless the length is exact.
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
  int takes = 1;
  int pause_after_step = 0;
  std::optional<std::vector<Deliverable>> formats;
  bool drops_references = false;  ///< It has an empty list of them, and so wants none from elsewhere.

  ReplyForm reply = ReplyForm::job;
  std::vector<Warning> warnings;
  /// Why a field that nothing here follows forbids a new job. A job that was already accepted may still be found.
  std::optional<Error> refusal;
};

bool shape_follows_image(const Order& order);

/// Gives the family whose rules apply, from as much of the order as has been read: its `model` and its `video`.
using FamilyChooser = std::function<const ModelFamily&(const Order&)>;

/// Reads a request in any of the dialects, within the bounds of limits.hpp. Throws a Failure that blames the request.
Order read_order(const RawSubmission& raw, const FamilyChooser& choose_family);

namespace request {
class Fields;
class LongValues;
}  // namespace request

/// How to read fields that are only a part of a request. They need no prompt.
struct Partial {
  bool exact_length = false;  ///< As a shot's is, which is rendered longer and trimmed.
  std::optional<int> fps;     ///< At which seconds are counted, unless the fields say.
};

/// Reads such fields. They cannot ask to wait for the video.
Order read_partial_order(request::Fields fields, const request::LongValues& long_values,
                         const FamilyChooser& choose_family, const Partial& partial);

}  // namespace backlot
