#pragma once

#include <functional>
#include <stop_token>

#include "api/outbound/url.hpp"
#include "api/request/order.hpp"
#include "workers/media/image/image.hpp"

namespace backlot {

/// Gets the files that a request names. It blocks, for as long as a host takes.
struct Fetcher {
  UrlPolicy urls;
  std::stop_token stop;
  /// The file of an asset or a finished video. For a keyframe, a video gives the picture that joins onto it.
  std::function<Content(const MediaSource&, InputRole)> stored;

  /// Throws the request's "download_failed" or "url_not_allowed", among others.
  Content operator()(const MediaSource& source, InputRole role) const;
};

/// Decodes an image and hands it over. Only two threads do at once, since the largest takes about 800 MB.
void with_image(const Content& file, const std::function<void(const Image&, std::string_view file)>& use);

/// Whether the file is for decode_image(), and not for backlot-media.
bool is_image(const Content& file);

/// Lays whatever `action` refuses on a field.
void for_field(const std::string& param, const std::function<void()>& action);

}  // namespace backlot
