#include "storage/jobs/kept_objects.hpp"

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

bool is_there(ObjectStore& objects, const std::string& key) {
  try {
    char first = 0;
    objects.open(key, 0)->read({&first, 1});
    return true;
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    return false;
  }
}

}  // namespace

StoredObject keep_lora_file(ScriptRunner& scripts, ObjectStore& objects, const Content& file,
                            const std::string& sha256) {
  Json args{{"sha256", sha256}};
  const auto kept = [&] { return scripts.run("use_lora_file", args).value("object", ""); };
  if (const std::string key = kept(); !key.empty()) {
    if (is_there(objects, key)) return {key, file.size(), sha256};
    args["lost"] = key;
  }

  const std::string fresh = "loras/" + random_hex(32) + "/file";
  args["object"] = fresh;
  std::string key = kept();
  if (key.empty() && objects.put_content(fresh, file).sha256 == sha256) {
    args["written"] = true;
    key = kept();
  }
  if (key.empty())
    throw Failure{Blame::dependency, errc::server_busy, "The LoRA's file changed while it was read. Try again."};
  return {key, file.size(), sha256};
}

bool use_lora_file(ScriptRunner& scripts, const StoredObject& object) {
  return scripts.run("use_lora_file", {{"sha256", object.sha256}}).value("object", "") == object.key;
}

StoredObject share_input(ScriptRunner& scripts, ObjectStore& objects, const Content& content) {
  const std::string key = fmt::format("{}{}/file", shared_input_prefix, random_hex(32));
  scripts.run("share_inputs", {{"objects", Json::array({key})}});
  return objects.put_content(key, content);
}

void abandon_inputs(ScriptRunner& scripts, const std::vector<std::string>& keys) {
  constexpr std::size_t slice = 500;
  for (std::size_t first = 0; first < keys.size(); first += slice) {
    const std::span some = std::span{keys}.subspan(first, std::min(slice, keys.size() - first));
    scripts.run("share_inputs", {{"objects", std::vector<std::string>{some.begin(), some.end()}}, {"over", true}});
  }
}

std::vector<std::string> doomed_objects(ScriptRunner& scripts, const std::vector<std::string>& removed) {
  std::vector<std::string> keys;
  read_field(scripts.run("doomed", {{"removed", removed}}), "objects", keys);
  return keys;
}

}  // namespace backlot
