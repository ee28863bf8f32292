#include "storage/redis/packs.hpp"

#include <memory>

#include <zlib.h>

#include "scheduler/base/error.hpp"
#include "storage/redis/pack_dictionary.hpp"

namespace backlot {
namespace {

/// JSON has neither of these bytes. The first is followed by a length, a colon and a pack, and the second by a digit.
constexpr char pack_mark = '\1';
constexpr char line_mark = '\2';

constexpr int raw_deflate = -MAX_WBITS;  // A header and a checksum would be a fiftieth of a pack.
constexpr int memory_level = 8;

Bytef* bytes_of(std::string_view text) { return reinterpret_cast<Bytef*>(const_cast<char*>(text.data())); }

[[noreturn]] void throw_damaged() {
  throw Failure{Blame::dependency, errc::redis_unavailable, "a packed job in Redis is damaged; restore a backup"};
}

std::string open_pack(std::string_view pack) {
  z_stream stream{.next_in = bytes_of(pack), .avail_in = static_cast<uInt>(pack.size())};
  if (inflateInit2(&stream, raw_deflate) != Z_OK) throw std::bad_alloc{};
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner{&stream, inflateEnd};
  inflateSetDictionary(&stream, bytes_of(pack_dictionary), pack_dictionary.size());
  std::string lines(8 * pack.size(), '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.total_out == lines.size()) lines.resize(2 * lines.size());
    stream.next_out = bytes_of(lines) + stream.total_out;
    stream.avail_out = lines.size() - stream.total_out;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) throw_damaged();
  }
  lines.resize(stream.total_out);
  return lines;
}

std::string_view line_of(std::string_view lines, int number) {
  while (--number > 0) lines.remove_prefix(lines.find('\n') + 1);
  return lines.substr(0, lines.find('\n'));
}

}  // namespace

std::string make_pack(std::string_view lines) {
  z_stream stream{.next_in = bytes_of(lines), .avail_in = static_cast<uInt>(lines.size())};
  if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, raw_deflate, memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc{};
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner{&stream, deflateEnd};
  deflateSetDictionary(&stream, bytes_of(pack_dictionary), pack_dictionary.size());
  std::string pack(deflateBound(&stream, lines.size()), '\0');
  stream.next_out = bytes_of(pack);
  stream.avail_out = pack.size();
  deflate(&stream, Z_FINISH);
  pack.resize(stream.total_out);
  if (open_pack(pack) != lines) throw_damaged();  // It is about to be the only copy.
  return pack;
}

std::string with_packs_opened(std::string reply) {
  if (reply.find(pack_mark) == std::string::npos) return reply;
  std::string text;
  std::string lines;
  for (std::string_view rest = reply; !rest.empty();) {
    if (rest.front() == pack_mark) {
      const std::size_t colon = rest.find(':');
      const std::size_t size = std::stoul(std::string{rest.substr(1, colon - 1)});
      lines = open_pack(rest.substr(colon + 1, size));
      rest.remove_prefix(colon + 1 + size);
    } else if (rest.front() == line_mark) {
      text += line_of(lines, rest.at(1) - '0');
      rest.remove_prefix(2);
    } else {
      text += rest.front();
      rest.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace backlot
