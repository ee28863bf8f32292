#include "api/usage/query.hpp"

#include <regex>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"
#include "api/videos/routes.hpp"

namespace backlot {
namespace {

std::optional<std::chrono::sys_seconds> time_in(const std::string& text) {
  using namespace std::chrono;
  // Few enough digits that milliseconds are not taken for seconds, and too many for a year or a date without dashes.
  static const std::regex unix_time{R"(0|\d{9,11})"};
  static const std::regex date{R"((\d{4})-(\d\d)(?:-(\d\d))?)"};
  if (text.size() > 11) return std::nullopt;
  if (std::regex_match(text, unix_time)) return sys_seconds{seconds{std::stoll(text)}};
  std::smatch parts;
  if (!std::regex_match(text, parts, date)) return std::nullopt;
  const year_month_day day =
      year{std::stoi(parts[1])} / std::stoi(parts[2]) / (parts[3].matched ? std::stoi(parts[3]) : 1);
  return day.ok() ? std::optional<sys_seconds>{sys_days{day}} : std::nullopt;
}

std::optional<std::chrono::sys_seconds> requested_time(const http::Request& request, const char* name) {
  const std::optional<std::string> text = query_value(request, name);
  if (!text) return std::nullopt;
  if (const auto time = time_in(*text)) return time;
  request::refuse(errc::invalid_value, name,
                  fmt::format("{} must be a UTC day like 2027-01-15, a month like 2027-01, or a Unix time in seconds, "
                              "not '{}'.",
                              name, request::excerpt(*text)));
}

/// Two commas stand for one that is part of a metadata key.
std::vector<std::string> groups_in(std::string_view text) {
  std::vector<std::string> names(text.empty() ? 0 : 1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with(",,")) {
      names.back() += text[at++];
    } else if (text[at] == ',') {
      names.emplace_back();
    } else {
      names.back() += text[at];
    }
  }
  return names;
}

void group_by(const std::string& name, UsageQuery& query) {
  constexpr std::string_view prefix = "metadata.";
  const bool is_metadata = name.starts_with(prefix) && request::utf8_text(name) &&
                           name.size() <= prefix.size() + request_limits::metadata_key_bytes;
  if (name == "tenant") {
    query.by_tenant = true;
  } else if (name == "key") {
    query.by_key = true;
  } else if (name == "model") {
    query.by_model = true;
  } else if (!is_metadata) {
    request::refuse(errc::invalid_value, "group_by",
                    fmt::format("group_by takes tenant, key, model and metadata.KEY, with commas between, not '{}'.",
                                request::excerpt(name)));
  } else if (std::exchange(query.by_metadata, name.substr(prefix.size()))) {
    request::refuse(errc::invalid_value, "group_by",
                    "group_by takes one metadata key. Ask for each in turn, or give jobs a key that joins the values.");
  }
}

}  // namespace

UsageQuery requested_usage(const http::Request& request, Instant now) {
  using namespace std::chrono;
  const std::optional<sys_seconds> start = requested_time(request, "start");
  const std::optional<sys_seconds> end = requested_time(request, "end");
  UsageQuery query{.end = end ? ceil<days>(*end) : utc_day(now) + days{1}, .now = now};
  query.start = start ? floor<days>(*start) : sys_days{month_of(query.end - days{1}) / 1};
  if (start && *start >= end.value_or(query.end)) {
    request::refuse(errc::invalid_value, end ? "end" : "start",
                    end ? "end must be after start. It is the first day that is left out." : "start is in the future.");
  }

  const std::string period = query_value(request, "period").value_or("month");
  if (period != "day" && period != "month")
    request::refuse(errc::invalid_value, "period", "period must be day or month.");
  query.by_day = period == "day";
  for (const std::string& name : groups_in(query_value(request, "group_by").value_or(""))) group_by(name, query);
  return query;
}

}  // namespace backlot
