#include "storage/backup/manifest.hpp"

#include <sstream>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "storage/objects/object_names.hpp"

namespace backlot::backup {

namespace fs = std::filesystem;

BACKLOT_JSON(CheckedFile, name, bytes, sha256)
BACKLOT_JSON(Manifest, version, made_by, instant, identity, records, index, objects, object_bytes)

std::optional<Manifest> read_manifest(const fs::path& folder) {
  const fs::path path = folder / manifest_name;
  if (!fs::exists(path)) return std::nullopt;
  const auto damaged = [&] { return Failure{Blame::request, errc::object_corrupt, path.string() + " is damaged"}; };
  try {
    const Json json = Json::parse(Content::of_file(path).read());
    if (json.at("version").get<int>() > Manifest{}.version) {
      throw Failure{Blame::request, errc::newer_record,
                    fmt::format("a later release made the backup in {}; upgrade this program", folder.string())};
    }
    Manifest manifest = json;
    const auto is_here = [](const CheckedFile& file) { return file.name.find('/') == std::string::npos; };
    if (!is_here(manifest.records) || (manifest.index && !is_here(*manifest.index))) throw damaged();
    return manifest;
  } catch (const Json::exception&) {
    throw damaged();
  }
}

void write_manifest(const fs::path& folder, const Manifest& manifest) {
  NewFile file{folder, manifest_name};
  file.add(Json(manifest).dump(2) + "\n");
  file.commit();
}

std::string SavedObject::line() const {
  return fmt::format("{} {} {} {} {}\n", key, file.name, file.bytes, file.sha256, modified);
}

std::optional<SavedObject> SavedObject::parse(const std::string& line) {
  SavedObject object;
  CheckedFile& file = object.file;
  if (!(std::istringstream{line} >> object.key >> file.name >> file.bytes >> file.sha256 >> object.modified))
    return std::nullopt;
  const std::string place = "objects/" + object.key;
  const bool in_place = file.name == place || file.name == fmt::format("{}.{}", place, object.modified);
  return in_place && is_worth_saving(object.key) ? std::optional{object} : std::nullopt;
}

bool is_worth_saving(const std::string& key) {
  return !key.ends_with(".partial") && (recognise(key) || is_kept_object(key));
}

void walk_own_objects(ObjectStore& store, const std::function<void(ListedObject)>& visit) {
  for (const char* prefix : {"jobs/", "assets/", "inputs/", "loras/"}) {
    store.walk(prefix, [&](ListedObject object) {
      if (is_worth_saving(object.key)) visit(std::move(object));
    });
  }
}

}  // namespace backlot::backup
