// JobStore's pages of a tenant's jobs, each of which may take many short scripts.

#include <set>

#include "scheduler/base/json.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot {
namespace {

class PageReader {
public:
  PageReader(ScriptRunner& scripts, const std::string& tenant, const PageRequest& page)
      : scripts_{scripts},
        limit_{page.limit},
        args_{{"tenant", tenant}, {"after", page.after}, {"ascending", page.ascending}, {"status", page.status}} {}

  JobPage read() {
    constexpr int slices_before_shortcut = 2;
    for (int slices = 1;; ++slices) {
      const Json slice = read_slice();
      if (!slice.contains("next")) break;
      if (slices < slices_before_shortcut || slice["has_shortcut"] != true) continue;
      read_candidates();
      break;
    }
    return std::move(found_);
  }

private:
  Json read_slice() {
    // A page that is full asks for no more jobs, and learns whether there are any.
    constexpr std::int64_t most_bytes = 4 << 20;
    args_["limit"] = bytes_ < most_bytes ? limit_ - std::ssize(found_.jobs) : 0;
    Json slice = scripts_.run("list", args_);
    for (const Json& job : slice["jobs"]) found_.jobs.push_back(job.get<Job>());
    found_.more = slice.value("more", false);
    bytes_ += slice["bytes"].get<std::int64_t>();
    if (slice.contains("next")) args_["after"] = slice["next"];
    return slice;
  }

  struct Candidates {
    std::vector<std::string> ids;  ///< In the page's order.
    bool are_all = true;
  };

  Candidates candidates() {
    std::set<std::string> ids;
    Json args = args_;
    args.erase("ids");
    args["limit"] = limit_;
    Json slice{{"cursor", "0"}};
    while (slice.contains("cursor")) {
      args["cursor"] = slice["cursor"];
      slice = scripts_.run("list_candidates", args);
      for (const Json& id : slice["ids"]) ids.insert(id.get<std::string>());
    }
    const std::string after = args_["after"];
    Candidates found{.are_all = !slice.contains("last")};
    if (args_["ascending"] == true) found.ids.assign(ids.upper_bound(after), ids.end());
    if (args_["ascending"] != true) found.ids.assign(std::reverse_iterator{ids.lower_bound(after)}, ids.rend());
    if (!found.are_all)
      found.ids.erase(std::ranges::find(found.ids, slice["last"].get<std::string>()) + 1, found.ids.end());
    return found;
  }

  /// Goes on among the jobs that may have the status, rather than through all that the tenant ever had.
  void read_candidates() {
    constexpr std::ptrdiff_t most_at_once = 200;
    while (true) {
      const auto [ids, are_all] = candidates();
      for (auto next = ids.begin(); next != ids.end() && !found_.more;) {
        const auto last = next + std::min(most_at_once, ids.end() - next);
        args_["ids"] = std::vector(next, last);
        const Json slice = read_slice();
        next = slice.contains("next") ? std::find(next, last, slice["next"].get<std::string>()) + 1 : last;
      }
      if (are_all || found_.more) return;
      args_["after"] = ids.back();
    }
  }

  ScriptRunner& scripts_;
  int limit_;
  Json args_;
  JobPage found_;
  std::int64_t bytes_ = 0;
};

}  // namespace

JobPage JobStore::list(const std::string& tenant, const PageRequest& page) {
  return PageReader{scripts_, tenant, page}.read();
}

}  // namespace backlot
