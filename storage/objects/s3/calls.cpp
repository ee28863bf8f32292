#include "storage/objects/s3/calls.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"

namespace backlot::s3 {

Body body_of(std::string_view bytes) {
  const auto read = [bytes](std::int64_t offset, std::span<char> room) {
    return bytes.copy(room.data(), room.size(), offset);
  };
  return {std::ssize(bytes), sha256_hex(bytes), read};
}

Body body_of(const Content& content) {
  const auto read = [&content](std::int64_t offset, std::span<char> room) {
    return content.read(offset, std::ssize(room)).copy(room.data(), room.size());
  };
  return {content.size(), content.sha256(), read};
}

std::optional<std::string_view> take_element(std::string_view& xml, std::string_view name) {
  const std::size_t start = xml.find(fmt::format("<{}>", name));
  const std::size_t end = xml.find(fmt::format("</{}>", name), start);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view inside = xml.substr(start, end - start).substr(name.size() + 2);
  xml.remove_prefix(end);
  return inside;
}

std::string text_of(std::string_view xml, std::string_view name) {
  constexpr std::pair<std::string_view, char> entities[] = {
      {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&#34;", '"'}, {"&apos;", '\''}, {"&#39;", '\''}};
  std::string text;
  for (std::string_view rest = take_element(xml, name).value_or(""); !rest.empty();) {
    const auto* const entity =
        std::ranges::find_if(entities, [&](auto& known) { return rest.starts_with(known.first); });
    text += entity == std::end(entities) ? rest.front() : entity->second;
    rest.remove_prefix(entity == std::end(entities) ? 1 : entity->first.size());
  }
  return text;
}

std::string read_xml(Transfer& transfer) {
  constexpr std::size_t max_xml_bytes = 8 << 20;
  std::string xml;
  std::array<char, 16 * 1024> room;
  while (const std::size_t count = xml.size() < max_xml_bytes ? transfer.read(room) : 0) xml.append(room.data(), count);
  return xml;
}

void check_status(const Bucket& bucket, const Request& request, Transfer& transfer) {
  const long status = transfer.status();
  if (status / 100 == 2) return;
  const std::string xml = read_xml(transfer);
  const std::string code = text_of(xml, "Code");
  const S3Settings& settings = bucket.settings();
  std::string message = fmt::format("{} {} was answered with {} {} ({:.200})", request.method,
                                    url_of(settings, {.key = request.key}), status, code, text_of(xml, "Message"));
  if (code == "NoSuchKey") throw Failure{Blame::dependency, errc::object_missing, message};

  // These are 400s, but they tell of a body that was slow or was damaged on its way.
  constexpr std::array passing{"RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch"};
  // An upload in parts that the store has forgotten can be begun again.
  if (code == "NoSuchUpload" || (status >= 500 && status != 501) || status == 408 || status == 409 || status == 429 ||
      std::ranges::count(passing, code) > 0) {
    throw Failure{Blame::dependency, errc::store_unavailable, message};
  }
  const std::string region = transfer.header("x-amz-bucket-region");
  message += region.empty() || region == settings.region
                 ? "; check the bucket's name and policy, and the AWS_* variables"
                 : fmt::format("; the bucket is in another region, so set AWS_REGION={}", region);
  throw Failure{Blame::dependency, errc::store_refused, message};
}

std::string call(Bucket& bucket, const Request& request, const Body* body) {
  return retrying(bucket, [&] {
    Transfer transfer{bucket, request, body};
    check_status(bucket, request, transfer);
    return read_xml(transfer);
  });
}

}  // namespace backlot::s3
