#include "storage/objects/s3/multipart.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace backlot::s3 {
namespace {

[[noreturn]] void refuse_reply(const Bucket& bucket, std::string_view lacks) {
  throw Failure{Blame::dependency, errc::store_refused,
                fmt::format("{} answers an upload in parts without {}; use a store that has S3's multipart uploads",
                            bucket.settings().origin, lacks)};
}

/// Drops the parts unless it was completed.
class MultipartUpload {
public:
  MultipartUpload(Bucket& bucket, const Request& put) : bucket_{bucket}, key_{put.key} {
    const Body nothing = body_of(std::string_view{""});
    id_ = text_of(call(bucket, {"POST", key_, {{"uploads", ""}}, put.headers}, &nothing), "UploadId");
    if (id_.empty()) refuse_reply(bucket, "an UploadId");
  }
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;

  ~MultipartUpload() {
    try {
      if (!is_complete_) call(bucket_, request("DELETE"));
    } catch (...) {  // NOLINT(bugprone-empty-catch): the failure that ended the upload is the one to report.
    }
  }

  void add(const Content& part) {
    const Body body = body_of(part);
    Request put = request("PUT");
    put.query["partNumber"] = std::to_string(++count_);
    const std::string tag = retrying(bucket_, [&] {
      Transfer transfer{bucket_, put, &body};
      check_status(bucket_, put, transfer);
      return transfer.header("etag");
    });
    if (tag.empty()) refuse_reply(bucket_, "an ETag");
    parts_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", count_, tag);
  }

  void complete() {
    const std::string list = "<CompleteMultipartUpload>" + parts_ + "</CompleteMultipartUpload>";
    const Body body = body_of(list);
    Request post = request("POST");
    post.headers["content-type"] = "application/xml";
    retrying(bucket_, [&] {
      Transfer transfer{bucket_, post, &body};
      check_status(bucket_, post, transfer);
      // S3 says 200 before it joins the parts, and may fail after that.
      const std::string reply = read_xml(transfer);
      if (reply.find("<CompleteMultipartUploadResult") != std::string::npos) return;
      throw Failure{Blame::dependency, errc::store_unavailable,
                    fmt::format("joining the parts of {} failed: {} ({:.200})", key_, text_of(reply, "Code"),
                                text_of(reply, "Message"))};
    });
    is_complete_ = true;
  }

private:
  Request request(const char* method) const { return {.method = method, .key = key_, .query = {{"uploadId", id_}}}; }

  Bucket& bucket_;
  std::string key_;
  std::string id_;
  int count_ = 0;
  std::string parts_;
  bool is_complete_ = false;
};

}  // namespace

void upload_in_parts(Bucket& bucket, const Request& put, const Content& content) {
  constexpr std::int64_t max_parts = 10'000;
  const std::int64_t part_bytes = std::max(bucket.settings().part_bytes, content.size() / max_parts + 1);
  MultipartUpload upload{bucket, put};
  for (std::int64_t first = 0; first < content.size(); first += part_bytes) upload.add(content.part(first, part_bytes));
  upload.complete();
}

}  // namespace backlot::s3
