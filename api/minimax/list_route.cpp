// GET /v2/query/video_generation. Its total takes a pass over a week's jobs, so it is read in turns, as a search is.

#include <set>

#include <fmt/core.h>

#include "api/minimax/routes.hpp"
#include "api/minimax/task_object.hpp"
#include "api/request/fields.hpp"
#include "api/request/form.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "api/videos/video_object.hpp"
#include "storage/jobs/recent_jobs.hpp"

namespace backlot {
namespace {

constexpr std::int64_t largest_page = 100;

/// What follows an id's prefix begins with its time.
std::string_view time_in(std::string_view id) { return id.substr(id.find('_') + 1); }

struct NewestFirst {
  bool operator()(const std::string& a, const std::string& b) const {
    return std::pair{time_in(a), a} > std::pair{time_in(b), b};
  }
};

struct TaskQuery {
  std::int64_t page = 1;
  std::int64_t page_size = 20;
  std::string status;
  std::string type;
  JobFilter model;
  std::set<std::string, NewestFirst> ids;
};

std::int64_t count_in(const request::Field& field, std::int64_t most) {
  const auto count = field.as_integer();
  if (!count || *count < 1 || *count > most) field.reject(fmt::format("a whole number from 1 to {}", most));
  return *count;
}

std::string choice_in(const request::Field& field, std::string_view choices) {
  if (!request::is_among(field.word(), choices)) field.reject(fmt::format("one of: {}", choices));
  return field.word();
}

/// A job with references has another profile than its name's, so the name counts too.
JobFilter filter_for_model(ApiContext& api, const std::string& name) {
  for (const ModelProfile& profile : api.fleet.refine(api.settings.profiles)) {
    if (profile.answers_to(name)) return {.profile = profile.name, .model = name};
  }
  return {.profile = name, .model = name};
}

void add_ids(TaskQuery& query, const request::Field& field) {
  for (std::string_view rest = field.text(); !rest.empty();) {
    query.ids.emplace(request::trimmed(request::take_before(rest, ',')));
    if (std::ssize(query.ids) > largest_page) field.reject(fmt::format("{} ids at most", largest_page));
  }
}

TaskQuery requested_tasks(const Call& call) {
  TaskQuery query;
  std::set<std::string> seen;
  for (const auto& [name, value] : parse_query(call.request.query)) {
    if (value.empty()) continue;
    const request::Field field{request::excerpt(name), value};
    if (name == "filter.task_ids") {
      add_ids(query, field);
    } else if (!seen.insert(name).second) {
      request::refuse(errc::invalid_value, name, fmt::format("Give {} only once.", name));
    } else if (name == "page_num") {
      query.page = count_in(field, INT32_MAX);
    } else if (name == "page_size") {
      query.page_size = count_in(field, largest_page);
    } else if (name == "filter.status") {
      query.status = choice_in(field, "queued running succeeded failed cancelled");
    } else if (name == "filter.task_type") {
      query.type = choice_in(field, "generation h3_context_ir regeneration");
    } else if (name == "filter.model") {
      query.model = filter_for_model(call.api, value);
    } else {
      request::refuse(errc::unsupported_parameter, field.name,
                      fmt::format("This list has no query parameter '{}'. It takes page_num, page_size, filter.status, "
                                  "filter.task_ids, filter.model, filter.task_type.",
                                  field.name));
    }
  }
  return query;
}

class TaskList : public std::enable_shared_from_this<TaskList> {
public:
  explicit TaskList(const Call& call)
      : call_{call}, query_{requested_tasks(call)}, prompts_{call.api.store.scripts(), call.tenant} {}

  Answer await_turn() {
    return Deferred{SlowPool::searches, [self = shared_from_this()] { return self->take_turn(); }};
  }

private:
  Answer take_turn() {
    constexpr std::chrono::milliseconds turn{250};
    const auto deadline = std::chrono::steady_clock::now() + turn;
    if (!std::exchange(has_begun_, true)) begin();
    while (jobs_ && jobs_->has_more()) {
      if (std::chrono::steady_clock::now() >= deadline) return await_turn();
      for (const std::string& id : jobs_->next()) {
        count_others_before(id);
        count(id);
      }
    }
    for (const std::string& id : others_) count(id);

    Json items = Json::array();
    for (const std::string& id : page_) {
      if (Json task = matching_task(id); !task.is_null()) items.push_back(std::move(task));
    }
    return http::json_response({{"items", std::move(items)}, {"total", total_}});
  }

  void begin() {
    for (const std::string& id : query_.ids) {
      if (!matching_task(id).is_null()) others_.insert(id);
    }
    if (!query_.ids.empty()) return;
    constexpr std::chrono::milliseconds week = std::chrono::weeks{1};
    const std::string week_ago = fmt::format("{:014x}", 1000 * (wall_clock() - week.count()));
    if (wants(query_.type, "generation")) {
      jobs_.emplace(call_.api.store.scripts(), call_.api.cards, call_.tenant, "video_" + week_ago, query_.status,
                    query_.model);
    }
    if (!wants(query_.type, "h3_context_ir") || !wants(query_.status, "succeeded")) return;
    for (const PromptTask& task : prompts_.list(std::string{PromptTasks::id_prefix} + week_ago)) {
      if (has_model(task.profile, task.model)) others_.insert(task.id);
    }
  }

  static bool wants(const std::string& filter, const Json& value) { return filter.empty() || value == filter; }

  bool has_model(const std::string& profile, const std::string& model) const {
    return query_.model.admits("", {.profile = profile, .model = model});
  }

  void count_others_before(const std::string& id) {
    while (!others_.empty() && NewestFirst{}(*others_.begin(), id)) count(others_.extract(others_.begin()).value());
  }

  void count(const std::string& id) {
    if (total_++ / query_.page_size == query_.page - 1) page_.push_back(id);
  }

  /// Null if it does not match, or has gone.
  Json matching_task(const std::string& id) {
    Json task;
    if (id.starts_with(PromptTasks::id_prefix)) {
      if (const auto found = prompts_.find(id); found && has_model(found->profile, found->model))
        task = task_object(*found);
    } else if (const auto job = call_.api.store.find(call_.tenant, id).job) {
      if (has_model(job->request.profile, job->request.model))
        task = task_object(*job, video_object(call_.api, call_.request, *job));
    }
    const bool matches =
        !task.is_null() && wants(query_.status, task["status"]) && wants(query_.type, task["task_type"]);
    return matches ? task : Json{};
  }

  const Call call_;
  const TaskQuery query_;
  PromptTasks prompts_;
  bool has_begun_ = false;
  std::optional<RecentJobs> jobs_;
  std::set<std::string, NewestFirst> others_;  ///< The tasks that match and are yet to be counted, beside the jobs_.
  std::vector<std::string> page_;
  std::int64_t total_ = 0;
};

}  // namespace

Answer list_tasks(const Call& call) { return std::make_shared<TaskList>(call)->await_turn(); }

}  // namespace backlot
