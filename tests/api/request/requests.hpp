#pragma once

#include <string>
#include <vector>

#include "api/request/submission.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::test {

inline Submission submission_of(const RawSubmission& raw, std::span<const ModelProfile> profiles,
                                const SourceVideo* source = nullptr) {
  const auto family_of = [&](const Order& order) -> const ModelFamily& {
    return family_of_model(order.model, profiles);
  };
  return fill_in(read_order(raw, family_of), profiles, source);
}

struct Post {
  std::string content_type;
  std::string body;
  std::string prefer;
  bool sync_route = false;
  bool distilled = false;
  bool with_references = false;

  Submission decode() const {
    std::vector<ModelProfile> profiles{choose_profiles({"h3"}).front(),
                                       {.name = "small", .size = {64, 32}, .frames = 107, .steps = 3},
                                       choose_profiles({"h3", "testcard"}).back()};
    if (with_references) profiles.push_back(choose_profiles({"h3", "h3-ref"}).back());
    if (distilled) {
      profiles[0].distilled = true;
      profiles[0].steps = 4;
    }
    return submission_of({content_type, Content{body}, prefer, sync_route}, profiles);
  }

  Error refusal() const {
    return error_of([&] { decode(); });
  }
};

inline Post json_post(std::string body) { return {"application/json", std::move(body)}; }
inline Post form_post(std::string body) { return {"application/x-www-form-urlencoded", std::move(body)}; }

/// A JSON request with a prompt and these members.
inline Post with(const std::string& members) { return json_post(R"({"prompt": "a", )" + members + "}"); }

struct Part {
  std::string name;
  std::string content;
  std::string after_name;  ///< The rest of the headers.
};

inline Post multipart_post(const std::vector<Part>& parts) {
  std::string body;
  for (const Part& part : parts) {
    body += "--edge\r\nContent-Disposition: form-data; name=\"" + part.name + "\"" + part.after_name + "\r\n\r\n";
    body += part.content + "\r\n";
  }
  return {"multipart/form-data; boundary=edge", body + "--edge--\r\n"};
}

inline std::string example_image(const std::string& name) {
  return read_file(source_path("tests/fixtures/requests/images/" + name));
}

inline std::string base64(std::string_view bytes) {
  std::string text;
  for (std::size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    const auto byte = [&](std::size_t at) { return at < bytes.size() ? static_cast<std::uint8_t>(bytes[at]) : 0; };
    const int pair = byte(bit / 8) << 8 | byte(bit / 8 + 1);
    text += "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[pair >> (10 - bit % 8) & 63];
  }
  return text + std::string((4 - text.size() % 4) % 4, '=');
}

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

}  // namespace backlot::test
