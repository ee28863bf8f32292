#include "ops/backlot/client/request_fields.hpp"

#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "api/request/fields.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "ops/backlot/client/typed_text.hpp"
#include "scheduler/models/family.hpp"

namespace backlot::client {
namespace {

using Kind = RequestField::Kind;

/// The server's name for each comes first. It takes `n` and the last two only to say why they cannot be used here.
constexpr auto common_fields = std::to_array<std::pair<std::string_view, Kind>>({
    {"prompt prompts", Kind::text},
    {"enhance_prompt", Kind::flag},
    {"model profile", Kind::text},
    {"seconds duration duration_seconds", Kind::number},
    {"num_frames frames", Kind::whole},
    {"fps frame_rate", Kind::number},
    {"size", Kind::word},
    {"width", Kind::whole},
    {"height", Kind::whole},
    {"aspect_ratio ratio", Kind::word},
    {"short_edge", Kind::word},
    {"resolution", Kind::word},
    {"num_inference_steps steps", Kind::whole},
    {"seed", Kind::seed},
    {"first_frame", Kind::input},
    {"last_frame", Kind::input},
    {"fit", Kind::word},
    {"references reference", Kind::inputs},
    {"input_reference", Kind::inputs},
    {"start_time_seconds", Kind::number},
    {"loras lora lo_ras lo_ra", Kind::loras},  // LoRAs looks like two words.
    {"formats format", Kind::formats},
    {"task", Kind::word},
    {"priority", Kind::word},
    {"metadata", Kind::metadata},
    {"n", Kind::whole},
    {"pause_after_step", Kind::whole},
    {"webhook_url", Kind::text},
});

Kind kind_of(const Parameter& row) {
  using enum Parameter::Type;
  if (row.type == flag) return Kind::flag;
  if (row.type == whole) return Kind::whole;
  if (row.type == number || row.type == positive) return Kind::number;
  return row.type == choice ? Kind::word : Kind::text;
}

std::string spelling_of(const Json& value) {
  return value.is_string() ? stripped(value.get_ref<const std::string&>()) : to_text(value);
}

[[noreturn]] void reject_value(const Json& value, std::string_view why) {
  throw Failure{Blame::request, errc::invalid_value, fmt::format("{} {}", quoted_start(spelling_of(value)), why)};
}

std::string text_in(const Json& value) {
  if (value.is_structured()) reject_value(value, "must be a single value");
  return spelling_of(value);
}

/// 50 and 50.0 are whole. 1.000 and 1,000 may be one or a thousand.
Json whole_in(const Json& value) {
  std::string digits = text_in(value);
  if (const auto mark = digits.find_first_of(".,"); mark != std::string::npos && digits.size() - mark != 4 &&
                                                    digits.find_first_not_of('0', mark + 1) == std::string::npos) {
    digits.resize(mark);
  }
  if (digits.starts_with('+')) digits.erase(0, 1);
  const auto parsed = [&](auto whole) {
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), whole);
    if (error != std::errc{} || *end != '\0') reject_value(value, "must be a whole number, in digits alone");
    return Json(whole);
  };
  return digits.starts_with('-') ? parsed(std::int64_t{}) : parsed(std::uint64_t{});
}

/// A spreadsheet keeps 15 digits of a number, and shows the rest as an exponent or as zeros.
Json seed_in(const Json& value) {
  const std::string text = text_in(value);
  if (text.starts_with('\'')) return whole_in(text.substr(1));
  const bool has_exponent = text.find_first_of("eE") != std::string::npos && std::isdigit(text.front() & 0xFF) != 0;
  const bool is_padded = value.is_string() && text.size() >= 18 && text.find_first_not_of('0', 15) == std::string::npos;
  if (has_exponent || is_padded) {
    reject_value(value,
                 "is a seed that has lost digits, as long numbers do in a spreadsheet; type it again with ' before it");
  }
  return whole_in(value);
}

Json flag_in(const Json& value) {
  const std::string word = request::lowercase(text_in(value));
  if (request::is_among(word, "true yes y on 1")) return true;
  if (request::is_among(word, "false no n off 0")) return false;
  reject_value(value, "must be true or false");
}

/// A cell may hold JSON.
Json structure_in(const Json& value) {
  if (!value.is_string()) return value;
  std::string text = spelling_of(value);
  if (!text.starts_with('[') && !text.starts_with('{')) return text;
  const auto shallow = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > 8) reject_value(value, "is nested too deeply");
    return true;
  };
  Json parsed = Json::parse(text, shallow, false);
  return parsed.is_discarded() ? Json(text) : parsed;
}

Json items_in(const Json& value, std::string_view separators) {
  Json given = structure_in(value);
  if (given.is_array()) return given;
  if (!given.is_string() || spelling_of(given).starts_with("data:")) return Json::array({given});
  return parts_of(spelling_of(given), separators);
}

Json input_in(const Json& value, InputFiles& files, const std::string& place) {
  Json input = structure_in(value);
  if (!input.is_object()) return files.locator_of(text_in(input), place);
  if (input.contains("file") && !input.contains("url")) {
    input["url"] = input["file"];
    input.erase("file");
  }
  if (input.contains("url")) input["url"] = files.locator_of(text_in(input["url"]), place);
  return input;
}

Json lora_in(const Json& item) {
  if (item.is_object()) return item;
  const std::string text = text_in(item);
  const std::size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {{"name", text}};
  return {{"name", stripped(text.substr(0, equals))}, {"scale", number_in(text.substr(equals + 1))}};
}

Json single_value(Kind kind, const Json& value) {
  if (kind == Kind::whole) return whole_in(value);
  if (kind == Kind::number) return number_in(value);
  if (kind == Kind::seed) return seed_in(value);
  if (kind == Kind::flag) return flag_in(value);
  return kind == Kind::word ? request::lowercase(text_in(value)) : text_in(value);
}

void set_once(Json& place, Json value) {
  if (!place.is_null() && place != value) reject_value(value, "is a second value for the same field; keep one");
  place = std::move(value);
}

}  // namespace

std::optional<RequestField> field_named(std::string_view name) {
  constexpr std::string_view entry_prefix = "metadata.";
  if (const std::string text = stripped(name);
      request::lowercase(text).starts_with(entry_prefix) && text.size() > entry_prefix.size()) {
    return RequestField{stripped(text.substr(entry_prefix.size())), Kind::metadata_entry};
  }
  const std::string plain = plain_name(name);
  const std::string unnumbered = plain.substr(0, plain.find_last_not_of("_0123456789") + 1);
  for (const auto& [names, kind] : common_fields) {
    RequestField field{std::string{names.substr(0, names.find(' '))}, kind};
    if (request::is_among(field.is_list() ? unnumbered : plain, names)) return field;
  }
  for (const ModelFamily* family : model_families()) {
    if (const Parameter* row = family->parameter(plain); row && row->by_request)
      return RequestField{plain, kind_of(*row)};
  }
  return std::nullopt;
}

bool is_note(std::string_view name) {
  return stripped(name).starts_with('#') ||
         request::is_among(plain_name(name), "note notes comment comments remark remarks");
}

std::string unknown_field_advice(std::string_view name) {
  return fmt::format("a request has no field {}; correct it, or if it is your own, call it {}", quoted_start(name),
                     quoted_start("#" + stripped(name)));
}

Json number_in(const Json& value) {
  std::string text = text_in(value);
  std::ranges::replace(text, ',', '.');
  const std::optional<double> number = request::parse_number(text);
  if (!number) reject_value(value, "must be a plain number, like 5 or 2.5");
  const bool is_whole = *number == std::trunc(*number) && std::abs(*number) < 0x1p53;
  return is_whole ? Json(static_cast<std::int64_t>(*number)) : Json(*number);
}

void add_value(Json& request, const RequestField& field, const Json& value, InputFiles& files,
               const std::string& place) {
  if (value.empty() || (value.is_string() && spelling_of(value).empty())) return;
  if (field.kind == Kind::metadata_entry) return set_once(request["metadata"][field.name], text_in(value));
  Json& target = request[field.name];
  if (field.kind == Kind::metadata) {
    const Json entries = structure_in(value);
    if (!entries.is_object())
      reject_value(value, "must be pairs of texts; give each its own name, like metadata.scene");
    for (const auto& [key, entry] : entries.items()) set_once(target[key], text_in(entry));
  } else if (field.kind == Kind::input) {
    set_once(target, input_in(value, files, place));
  } else if (field.kind == Kind::inputs) {
    for (const Json& item : items_in(value, "|;\n")) target.push_back(input_in(item, files, place));
  } else if (field.kind == Kind::loras) {
    for (const Json& item : items_in(value, "|;\n")) target.push_back(lora_in(item));
  } else if (field.kind == Kind::formats) {
    for (const Json& item : items_in(value, "|;\n, "))
      target.push_back(item.is_object() ? item : single_value(Kind::word, item));
  } else {
    set_once(target, single_value(field.kind, value));
  }
}

}  // namespace backlot::client
