#include "storage/jobs/packer.hpp"

#include "scheduler/base/json.hpp"
#include "storage/redis/packs.hpp"

namespace backlot {
namespace {

/// Their fields come sorted, as the dictionary has them. The first is a status without its braces, since a script adds
/// the fields that it keeps itself.
std::string text_of_lines(const Json& lines) {
  std::string text;
  for (const Json& line : lines) {
    const std::string json = to_text(line);
    text += (text.empty() ? json.substr(1, json.size() - 2) : json) + '\n';
  }
  return text;
}

}  // namespace

int pack_some_jobs(ScriptRunner& scripts, const PackingPolicy& policy) {
  Json offers = Json::array();
  std::string packs;
  for (const Json& unpacked :
       scripts.run("jobs_to_pack", {{"spared", policy.spared}, {"age_ms", policy.age.count()}})) {
    const std::string lines = text_of_lines(unpacked["lines"]);
    const std::string pack = make_pack(lines);
    Json& offer = offers.emplace_back(unpacked["job"]);
    if (offer.contains("model")) offer["model"] = to_text(offer["model"]);
    offer["bytes"] = pack.size();
    offer["opened_bytes"] = lines.size();
    packs += pack;
  }
  return offers.empty() ? 0 : scripts.run("pack_jobs", {{"jobs", offers}}, packs)["packed"].get<int>();
}

}  // namespace backlot
