#include "workers/media/image/animation.hpp"

#include <webp/demux.h>

#include "tests/support/catch.hpp"
#include "workers/media/image/image.hpp"

namespace backlot {
namespace {

/// Frame n is a flat grey of 40 n.
std::vector<std::uint8_t> greys(Size size, int count) {
  std::vector<std::uint8_t> frames;
  for (int frame = 0; frame < count; ++frame) frames.insert(frames.end(), rgb_bytes(size), 40 * frame);
  return frames;
}

TEST_CASE("a preview loops through its frames from the middle one, and lasts as long as the clip") {
  const std::string file = encode_preview({112, 64}, greys({112, 64}, 6), 5.167);
  const WebPData data{reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder{WebPAnimDecoderNew(&data, nullptr),
                                                                                   &WebPAnimDecoderDelete};
  WebPAnimInfo info{};
  REQUIRE(WebPAnimDecoderGetInfo(decoder.get(), &info) != 0);
  CHECK(info.loop_count == 0);

  std::vector<int> order;
  std::uint8_t* pixels = nullptr;
  int end_ms = 0;
  while (WebPAnimDecoderGetNext(decoder.get(), &pixels, &end_ms) != 0) order.push_back((pixels[0] + 20) / 40);
  CHECK(order == std::vector{3, 4, 5, 0, 1, 2});
  CHECK(end_ms == 5167);
}

TEST_CASE("a small preview is enlarged, at most fourfold") {
  const auto shown = [](Size size) { return decode_image(encode_preview(size, greys(size, 1), 1)).size; };
  CHECK(shown({112, 64}) == Size{256, 146});
  CHECK(shown({5, 9}) == Size{20, 36});
  CHECK(shown({300, 100}) == Size{300, 100});
}

TEST_CASE("a preview that is not whole frames is refused") {
  CHECK(test::error_of([] { encode_preview({8, 8}, {}, 1); }).code == errc::encoder_failed);
  CHECK(test::error_of([] { encode_preview({8, 8}, greys({8, 7}, 2), 1); }).code == errc::encoder_failed);
  CHECK(test::error_of([] { encode_preview({}, greys({8, 8}, 1), 1); }).code == errc::encoder_failed);
}

}  // namespace
}  // namespace backlot
