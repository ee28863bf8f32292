#include "tests/support/catch.hpp"
#include "workers/media/video/encoders.hpp"

namespace backlot::test {
namespace {

/// x264 and x265 write their settings into the stream.
std::string stream_of_a_frame(const PictureCodec& codec, const Cores& cores) {
  constexpr Size size{64, 256};
  PictureEncoder encoder{size, 24, codec, cores};
  std::string stream{encoder.codec().extradata, encoder.codec().extradata + encoder.codec().extradata_size};
  const PacketSink keep = [&](AVPacket& packet) { stream.append(packet.data, packet.data + packet.size); };
  encoder.encode(std::vector<std::uint8_t>(size.width * size.height * 3 / 2, 128), keep);
  encoder.finish(keep);
  return stream;
}

}  // namespace

TEST_CASE("encoders start no more threads than a CPU quota allows") {
  ffmpeg::capture_log();
  PictureCodec h264 = PictureCodec::of({});
  CHECK(stream_of_a_frame(h264, {192, 5}).find(" threads=5 ") != std::string::npos);
  CHECK(stream_of_a_frame(h264, {192, 100}).find(" threads=8 ") != std::string::npos);
  h264.options["threads"] = "7";
  CHECK(stream_of_a_frame(h264, {192, 5}).find(" threads=7 ") != std::string::npos);

  const PictureCodec h265{.name = "libx265", .options = {{"x265-params", "log-level=none:open-gop=0"}}};
  const std::string stream = stream_of_a_frame(h265, {192, 5});
  CHECK(stream.find(" numa-pools=5 ") != std::string::npos);
  CHECK(stream.find(" no-open-gop ") != std::string::npos);
}

}  // namespace backlot::test
