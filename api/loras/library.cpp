#include "api/loras/library.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <sys/stat.h>

#include "api/request/text.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/kept_objects.hpp"
#include "workers/text/unicode.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

/// Less the hidden ones, which are a copying tool's or a desktop's, and those whose names are not text.
std::vector<fs::directory_entry> visible_in(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with('.') && request::utf8_text(name)) entries.push_back(*entry);
  }
  return entries;
}

std::vector<fs::path> adapters_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (std::error_code gone; const fs::directory_entry& entry : visible_in(folder)) {
    if (request::lowercase(entry.path().extension().string()) == ".safetensors" && entry.is_regular_file(gone))
      files.push_back(entry.path().filename());
  }
  return files;
}

struct stat status_of(const Content& file) {
  struct stat status {};
  ::fstat(file.fd(), &status);
  return status;
}

/// The header of a safetensors file that is whole. Otherwise it is empty.
std::string whole_header(const Content& file) {
  constexpr std::uint64_t longest = 64 << 20;
  std::uint64_t length = 0;
  if (file.read(0, sizeof length).copy(reinterpret_cast<char*>(&length), sizeof length) < sizeof length ||
      length > longest)
    return {};
  std::string text = file.read(sizeof length, static_cast<std::int64_t>(length));
  const Json header = Json::parse(text, nullptr, false);
  std::uint64_t end = 0;
  for (const Json& tensor : header.is_object() ? header : Json{}) {
    const Json::json_pointer last{"/data_offsets/1"};
    if (tensor.contains(last) && tensor.at(last).is_number_unsigned())
      end = std::max(end, tensor.at(last).get<std::uint64_t>());
  }
  const bool is_whole = end > 0 && end <= static_cast<std::uint64_t>(file.size()) - sizeof length - length;
  return is_whole ? text : "";
}

}  // namespace

std::map<std::string, std::string> LoraLibrary::files() const {
  std::map<std::string, std::string> files;
  if (folder_.empty()) return files;
  for (const fs::path& file : adapters_in(folder_)) files.emplace(to_nfc(file.stem().string()), file);
  // Trainers write each adapter into a folder of its own, always under the same name.
  for (const fs::directory_entry& entry : visible_in(folder_)) {
    const fs::path folder = entry.path().filename();
    const std::vector<fs::path> inside = adapters_in(entry);
    for (const fs::path& file : inside) {
      const std::string name = inside.size() == 1 ? folder.string() : folder.string() + ":" + file.stem().string();
      files.emplace(to_nfc(name), folder / file);
    }
  }
  return files;
}

std::shared_ptr<LoraLibrary::Known> LoraLibrary::known(const std::string& file, const Content& content) {
  const struct stat status = status_of(content);
  const std::string stamp =
      fmt::format("{} {} {} {}", status.st_ino, content.size(), status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  const std::lock_guard lock{mutex_};
  std::shared_ptr<Known>& known = known_[file];
  if (!known || known->stamp != stamp) (known = std::make_shared<Known>())->stamp = stamp;
  return known;
}

LoraLibrary::Entry LoraLibrary::describe(const std::string& file) {
  try {
    const fs::path path = folder_ / file;
    const Content content = Content::of_file(path);
    const std::shared_ptr<Known> facts = known(file, content);
    const std::lock_guard lock{facts->mutex};
    if (!facts->fault) {
      const std::string header = whole_header(content);
      facts->fault = header.empty() ? "its file is still being copied, is cut short, or is not a safetensors file" : "";
      facts->is_from_peft = header.find("\"base_model.model.") != std::string::npos;
    }
    // As the engine decides for --adapter.
    const bool may_have_settings =
        facts->is_from_peft || path.stem() == "adapter_model" || adapters_in(path.parent_path()).size() == 1;
    return {file, content.size(), status_of(content).st_mtime, *facts->fault,
            may_have_settings && fs::exists(path.parent_path() / lora_settings_file)};
  } catch (const Failure& failure) {
    return {.file = file, .fault = failure.error().message};
  }
}

std::map<std::string, LoraLibrary::Entry> LoraLibrary::list() {
  std::map<std::string, Entry> entries;
  for (const auto& [name, file] : files()) entries.emplace(name, describe(file));
  return entries;
}

StoredObject LoraLibrary::keep(const std::string& file) {
  const Content content = Content::of_file(folder_ / file);
  const std::shared_ptr<Known> facts = known(file, content);
  const std::lock_guard lock{facts->mutex};
  if (facts->sha256.empty()) facts->sha256 = content.sha256();
  return keep_lora_file(scripts_, objects_, content, facts->sha256);
}

void LoraLibrary::resolve(std::vector<Lora>& loras) {
  if (loras.empty()) return;
  if (folder_.empty()) {
    request::refuse(errc::lora_not_found, "loras",
                    "this server has no LoRAs; start it with --lora-dir, or send the request without loras");
  }
  const std::map<std::string, std::string> all = files();
  for (Lora& lora : loras) {
    const auto found = all.find(to_nfc(lora.name));
    if (found == all.end()) {
      request::refuse(errc::lora_not_found, "loras",
                      fmt::format("there is no LoRA '{}'; GET /v1/loras lists them", request::excerpt(lora.name)));
    }
    const Entry entry = describe(found->second);
    if (!entry.fault.empty())
      request::refuse(errc::invalid_lora, "loras",
                      fmt::format("the LoRA '{}' cannot be used: {}", lora.name, entry.fault));
    lora.file = entry.file;
    lora.weights = keep(entry.file);
    if (entry.has_settings) lora.settings = keep(fs::path{entry.file}.replace_filename(lora_settings_file));
  }
}

}  // namespace backlot
