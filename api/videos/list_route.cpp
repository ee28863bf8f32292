// GET /v1/videos. A rare word may take seconds to find, so a list is read in turns, and others are served between them.

#include <fmt/core.h>

#include "api/access/scopes.hpp"
#include "api/request/form.hpp"
#include "api/request/instant.hpp"
#include "api/request/text.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/job_text.hpp"
#include "storage/jobs/listing.hpp"

namespace backlot {
namespace {

PageRequest requested_videos(const http::Request& request) {
  PageRequest wanted = requested_page(request);
  wanted.status = query_value(request, "status");
  constexpr std::array statuses{"queued", "in_progress", "completed", "failed"};
  if (wanted.status && std::ranges::count(statuses, *wanted.status) == 0) {
    request::refuse(errc::invalid_value, "status", "status must be queued, in_progress, completed or failed.");
  }
  return wanted;
}

std::vector<std::string> words_to_find(const std::string& query) {
  constexpr std::size_t most_words = 256;
  const std::string text = folded(query);
  const std::vector<std::string_view> words = distinct_words(text);
  if (words.size() > most_words) {
    request::refuse(errc::invalid_value, "q", fmt::format("q may have {} different words. Give fewer.", most_words));
  }
  return {words.begin(), words.end()};
}

/// A name that no profile has now is kept as the `model`, for the jobs that were made when one had.
void filter_by_model(JobFilter& filter, ApiContext& api, const std::string& name) {
  for (const ModelProfile& profile : api.fleet.refine(api.settings.profiles)) {
    if (!profile.answers_to(name)) continue;
    filter.profile = profile.name;
    return;
  }
  const ModelProfile* const builtin = builtin_profile_for(name);
  filter.profile = builtin ? builtin->name : name;
  filter.model = name;
}

JobFilter requested_filter(const Call& call) {
  constexpr std::string_view metadata = "metadata[";
  JobFilter filter;
  for (const auto& [name, value] : parse_query(call.request.query)) {
    if (value.empty()) continue;
    if (name == "q") filter.words = words_to_find(value);
    if (name == "model") filter_by_model(filter, call.api, value);
    if (name == "created_after") filter.created_from = request::instant_in(value, name);
    if (name == "created_before") filter.created_before = request::instant_in(value, name);
    if (name.starts_with(metadata))
      filter.metadata[name.substr(metadata.size(), name.size() - metadata.size() - 1)] = value;
  }
  bind_metadata(call.key, filter.metadata);
  return filter;
}

class VideoList : public std::enable_shared_from_this<VideoList> {
public:
  VideoList(const Call& call, const JobFilter& filter)
      : call_{call},
        // The last_id of a partial page may be that of a video which a token with metadata does not see.
        may_be_partial_{query_flag(call.request, "partial") && holder_mark(call.key).empty()},
        listing_{call.api.store.scripts(), call.tenant, requested_videos(call.request), filter, call.api.cards},
        unserved_model_{filter.model} {
    if (unserved_model_.empty()) return;
    JobFilter of_model{.profile = filter.profile, .model = filter.model};
    bind_metadata(call.key, of_model.metadata);
    jobs_of_model_.emplace(call.api.store.scripts(), call.tenant, PageRequest{.limit = 0}, of_model, call.api.cards);
  }

  Answer take_turn() {
    constexpr std::chrono::milliseconds turn{250};
    const auto deadline = std::chrono::steady_clock::now() + turn;
    if (!listing_.read_until(deadline)) return may_be_partial_ ? Answer{response(false)} : await_turn();
    return check_model(deadline) ? Answer{response(true)} : await_turn();
  }

  Answer await_turn() {
    return Deferred{SlowPool::searches, [self = shared_from_this()] { return self->take_turn(); }};
  }

private:
  /// Refuses a name that neither a profile nor any of the tenant's jobs has. False if that is still open.
  bool check_model(std::chrono::steady_clock::time_point deadline) {
    if (!jobs_of_model_ || !listing_.page().jobs.empty()) return true;
    if (!jobs_of_model_->read_until(deadline)) return false;
    if (jobs_of_model_->page().more) return true;
    request::refuse(errc::model_not_found, "model",
                    fmt::format("There is no model {}, and none of your videos was made by one. GET /v1/models lists "
                                "the names.",
                                request::excerpt(unserved_model_)));
  }

  http::Response response(bool is_complete) const {
    Json videos = Json::array();
    for (const Job& job : listing_.page().jobs) videos.push_back(video_object(call_.api, call_.request, job));
    Json page = page_object(std::move(videos), listing_.page().more || !is_complete);
    if (!is_complete) page["last_id"] = listing_.reached();
    return http::json_response(page);
  }

  const Call call_;
  const bool may_be_partial_;
  JobListing listing_;
  const std::string unserved_model_;
  std::optional<JobListing> jobs_of_model_;
};

}  // namespace

Answer list_videos(const Call& call) {
  const JobFilter filter = requested_filter(call);
  const auto list = std::make_shared<VideoList>(call, filter);
  return filter == JobFilter{} ? list->take_turn() : list->await_turn();
}

}  // namespace backlot
