#include "actors/runtime/removal.hpp"

#include "actors/runtime/log.hpp"
#include "storage/objects/object_names.hpp"

namespace backlot {
namespace {

std::vector<std::string> keys_of(ObjectStore& objects, const std::string& job, bool only_temporaries) {
  std::vector<std::string> keys;
  for (ListedObject& object : objects.list(job_prefix(job))) {
    const std::optional<OwnObject> own = recognise(object.key);
    if (own && (!only_temporaries || own->kind == ObjectKind::temporary)) keys.push_back(std::move(object.key));
  }
  return keys;
}

}  // namespace

void remove_objects(ObjectStore& objects, const std::vector<std::string>& keys, std::string_view reason) {
  std::optional<Error> first_error;
  for (const std::string& key : keys) {
    if (!recognise(key) && !is_kept_object(key)) continue;
    try {
      objects.remove(key);
      logging::info("removed {}: {}", key, reason);
    } catch (const Failure& failure) {
      if (!first_error) first_error = failure.error();
    }
  }
  if (first_error) throw Failure{*first_error};
}

void remove_temporaries(ObjectStore& objects, const std::string& job) {
  remove_objects(objects, keys_of(objects, job, true), "no attempt needs it");
}

void remove_kept_object(ObjectStore& objects, const std::string& key) {
  std::vector<std::string> keys;
  for (ListedObject& object : objects.list(key.substr(0, key.rfind('/') + 1))) {
    keys.push_back(std::move(object.key));
  }
  remove_objects(objects, keys, "no asset, LoRA or job needs it");
}

void remove_job_objects(ObjectStore& objects, const std::string& job, std::string_view reason) {
  remove_objects(objects, keys_of(objects, job, false), reason);
}

}  // namespace backlot
