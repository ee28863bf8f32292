#include "api/http/origin.hpp"

#include <algorithm>

#include <boost/beast/core/string.hpp>

namespace backlot::http {
namespace {

std::string_view bare(std::string_view text) {
  constexpr std::string_view wrapping = " \t\"";
  text.remove_prefix(std::min(text.find_first_not_of(wrapping), text.size()));
  return text.substr(0, text.find_last_not_of(wrapping) + 1);
}

/// Each proxy adds its own to the end of a list.
std::string_view first_of(std::string_view list) { return list.substr(0, list.find(',')); }

/// From Forwarded, or else from the older header.
std::string_view forwarded(const Request& request, std::string_view name, std::string_view older) {
  for (std::string_view pairs = first_of(request.header("forwarded")); !pairs.empty();) {
    const std::string_view pair = pairs.substr(0, pairs.find(';'));
    pairs.remove_prefix(std::min(pair.size() + 1, pairs.size()));
    const std::size_t equals = pair.find('=');
    if (equals != std::string_view::npos && boost::beast::iequals(bare(pair.substr(0, equals)), name))
      return bare(pair.substr(equals + 1));
  }
  return bare(first_of(request.header(older)));
}

bool is_host(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) ||
           std::string_view{"-._:[]"}.find(letter) != std::string_view::npos;
  });
}

}  // namespace

std::string origin_of_client(const Request& request) {
  const std::string_view scheme = forwarded(request, "proto", "x-forwarded-proto");
  const bool secure = boost::beast::iequals(scheme, "https") || boost::beast::iequals(scheme, "wss");
  std::string_view host = forwarded(request, "host", "x-forwarded-host");
  // A page's own server often passes on its WebSocket and nothing else, so no link would work through it.
  if (!is_host(host) || boost::beast::iequals(request.header("upgrade"), "websocket")) host = request.header("host");
  return (secure ? "https://" : "http://") + std::string{host};
}

}  // namespace backlot::http
