#include "storage/objects/object_names.hpp"

#include <regex>

namespace backlot {

std::optional<OwnObject> recognise(const std::string& key) {
  constexpr std::size_t longest_key = 256;
  static const std::string fence = R"((?:\d+-\d+-)?[0-9a-f]{16})";
  static const std::string video_id = "video_[0-9a-f]{32}";
  static const std::string result =
      R"(video\.mp4|master\.mkv|(?:mp4|prores|h265|webm|wav)(?:-\d+x\d+)?\.(?:mp4|mov|webm|wav))";
  static const std::string temporary = R"(step-\d+\.latents|preview\.webp|unfinished\.mkv)";
  static const std::string input = R"(keyframe-(?:first|last)\.rgb|reference-\d{1,2}\.media|source\.mp4|)" + fence +
                                   R"(-last\.rgb|)" + video_id + "(?:-" + fence + R"()?\.rgb)";  // A session's.
  static const std::string extract = R"(thumbnail\.webp|poster\.webp|spritesheet\.jpg|last_frame\.png|audio\.wav)";
  static const std::regex own{"jobs/(" + video_id + "|session_[0-9a-f]{24})/(?:(" + fence + "-(?:" + result + "))|(" +
                              fence + "-(?:" + temporary + "))|" + input + "|backlot-(?:" + extract + "))" +
                              R"((\.[0-9a-f]{8}\.partial)?)"};
  std::smatch parts;
  if (key.size() > longest_key || !std::regex_match(key, parts, own)) return std::nullopt;
  if (parts[3].matched || parts[4].matched) return OwnObject{parts[1], ObjectKind::temporary};
  return OwnObject{parts[1], parts[2].matched ? ObjectKind::video : ObjectKind::input};
}

bool is_kept_object(const std::string& key) {
  static const std::regex kept{R"((?:assets|loras|inputs)/[0-9a-f]{32}/file(?:\.[0-9a-f]{8}\.partial)?)"};
  return std::regex_match(key, kept);
}

}  // namespace backlot
