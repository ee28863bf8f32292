#include "workers/media/recording/playable.hpp"

#include <array>
#include <cstring>

extern "C" {
#include <libswscale/swscale.h>
}

#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {
namespace {

template <class Number>
void append(std::string& bytes, Number number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::string as_wav(const std::vector<float>& samples, MediaFormat format) {
  constexpr std::uint16_t of_floats = 3;
  const auto block = static_cast<std::uint16_t>(sizeof(float) * format.channels);
  const auto data_bytes = static_cast<std::uint32_t>(sizeof(float) * samples.size());
  std::string wav = "RIFF";
  append<std::uint32_t>(wav, 36 + data_bytes);
  append<std::uint32_t>(wav += "WAVEfmt ", 16);
  for (const int field : {int{of_floats}, format.channels}) append<std::uint16_t>(wav, field);
  for (const int field : {format.sample_rate, format.sample_rate * block}) append<std::uint32_t>(wav, field);
  for (const int field : {int{block}, 32}) append<std::uint16_t>(wav, field);
  append(wav += "data", data_bytes);
  const std::size_t each = samples.size() / format.channels;
  for (std::size_t at = 0; at < samples.size(); ++at)
    append(wav, samples[at % format.channels * each + at / format.channels]);
  return wav;
}

std::string as_mp4(const Content& frames, Size size, const std::vector<float>& samples, MediaFormat format) {
  constexpr int unchanged = 1 << 16;
  const std::unique_ptr<SwsContext, decltype(&sws_freeContext)> scaler{
      sws_getContext(size.width, size.height, AV_PIX_FMT_RGB24, size.width, size.height, AV_PIX_FMT_YUV420P,
                     SWS_BILINEAR | SWS_ACCURATE_RND, nullptr, nullptr, nullptr),
      sws_freeContext};
  const int* const matrix = sws_getCoefficients(SWS_CS_ITU709);
  sws_setColorspaceDetails(scaler.get(), matrix, 1, matrix, 0, 0, unchanged, unchanged);

  Descriptor file = unnamed_file();
  Mp4Encoder encoder{"/proc/self/fd/" + std::to_string(file.get()), size, format, {}};
  const auto each = static_cast<std::int64_t>(rgb_bytes(size));
  const std::vector<float> silence(format.channels * format.samples_to_cover(static_cast<int>(frames.size() / each)));
  encoder.add_audio(samples.empty() ? silence : samples);
  std::vector<std::uint8_t> yuv(frame_bytes(size));
  const std::size_t luma = yuv.size() / 3 * 2;
  const std::array<std::uint8_t*, 4> planes{yuv.data(), &yuv[luma], &yuv[luma + luma / 4]};
  const std::array<int, 4> strides{size.width, size.width / 2, size.width / 2};
  for (std::int64_t at = 0; at < frames.size(); at += each) {
    const std::string rgb = frames.read(at, each);
    const std::array<const std::uint8_t*, 4> source{reinterpret_cast<const std::uint8_t*>(rgb.data())};
    sws_scale(scaler.get(), source.data(), std::array{3 * size.width, 0, 0, 0}.data(), 0, size.height, planes.data(),
              strides.data());
    encoder.add_frames(yuv);
  }
  encoder.finish();
  return Content{std::move(file)}.read();
}

}  // namespace

std::string playable_excerpt(const Content& file, const Excerpt& excerpt, const MediaShape& shape) {
  Descriptor out = unnamed_file();
  decode_recording(file, excerpt, shape, out);
  const Content decoded{std::move(out)};
  const auto picture_bytes = static_cast<std::int64_t>(shape.picture_bytes());
  std::vector<float> samples(static_cast<std::size_t>(excerpt.format.channels) * shape.samples);
  decoded.read(picture_bytes).copy(reinterpret_cast<char*>(samples.data()), sizeof(float) * samples.size());
  if (shape.frames == 0) return as_wav(samples, excerpt.format);
  return as_mp4(decoded.part(0, picture_bytes), shape.size, samples, excerpt.format);
}

}  // namespace backlot
