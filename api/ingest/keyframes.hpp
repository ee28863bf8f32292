#pragma once

#include <functional>
#include <vector>

#include "api/ingest/fetching.hpp"
#include "api/request/submission.hpp"

namespace backlot {

/// Downloads, decodes and fits a submission's images, and returns them at the size of the canvas, in
/// order. It settles the spec's size, if that was left to the first image, and adds any warnings.
///
/// It blocks, for as long as a host takes and while other threads decode: only two do at once, to bound memory.
/// Throws the request's "invalid_image", "download_failed", "url_not_allowed" or "invalid_value".
std::vector<Image> fit_keyframes(Submission& submission, const Fetcher& fetch);

/// Downloads and decodes one image in the same way.
void open_image(const ImageInput& input, const Fetcher& fetch,
                const std::function<void(const Image&, std::string_view file)>& use);

inline std::string_view bytes_of(const Image& image) {
  return {reinterpret_cast<const char*>(image.rgb.data()), image.rgb.size()};
}

/// Throws what check_url() throws, naming the field. It may wait for DNS.
void check_webhook_url(const JobRequest& request, const UrlPolicy& policy);

}  // namespace backlot
