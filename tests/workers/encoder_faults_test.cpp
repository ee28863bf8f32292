#include <cerrno>
#include <csignal>
#include <future>
#include <limits>
#include <random>
#include <thread>

#include <sys/resource.h>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/clips.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;
using test::DecodedClip;
using test::error_of;
using test::RawClip;

/// A real file that fails one call (a write, a read or the commit), or every write past some byte.
struct Fault {
  int call = -1;
  std::int64_t capacity = std::numeric_limits<std::int64_t>::max();
  int error = EIO;
  int calls_seen = 0;
};

class FaultyOutput final : public MediaOutput {
public:
  FaultyOutput(const fs::path& path, Fault& fault) : file_{file_output(path)}, fault_{fault} {}

  void write(std::int64_t offset, std::span<const std::uint8_t> bytes) override {
    count_call(offset + std::ssize(bytes) > fault_.capacity);
    file_->write(offset, bytes);
  }
  std::size_t read(std::int64_t offset, std::span<std::uint8_t> bytes) override {
    count_call();
    return file_->read(offset, bytes);
  }
  void commit() override {
    count_call();
    file_->commit();
  }

private:
  void count_call(bool full = false) {
    if (fault_.calls_seen++ != fault_.call && !full) return;
    errno = fault_.error;
    throw_output_error("injected");
  }

  std::unique_ptr<MediaOutput> file_;
  Fault& fault_;
};

void encode_with(Fault& fault, const RawClip& clip, const fs::path& path) {
  Mp4Encoder encoder{std::make_unique<FaultyOutput>(path, fault), clip.size, test::clip_format, {}};
  clip.feed(encoder);
  encoder.finish();
}

/// Noise does not compress, so this small clip takes many writes.
RawClip noisy_clip() {
  RawClip clip = RawClip::moving({128, 96}, 22);
  std::minstd_rand random{1};
  for (std::uint8_t& value : clip.pixels) value = static_cast<std::uint8_t>(random());
  return clip;
}

/// A folder for a test that must leave no file, descriptor or thread behind.
class Tidy : public test::TempDir {
public:
  void check() const {
    CHECK(fs::is_empty(path()));
    CHECK(entries("/proc/self/fd") == descriptors_);
    // A thread that has been joined can stay listed for a moment.
    for (int i = 0; i < 500 && entries("/proc/self/task") > threads_; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
    CHECK(entries("/proc/self/task") <= threads_);
  }

private:
  static std::ptrdiff_t entries(const char* folder) { return std::distance(fs::directory_iterator{folder}, {}); }

  std::ptrdiff_t descriptors_ = entries("/proc/self/fd");
  std::ptrdiff_t threads_ = entries("/proc/self/task");
};

TEST_CASE("settings that cannot work are refused by the probe and at setup") {
  CHECK_NOTHROW(check_encoder({}));
  const auto [settings, complaint] = GENERATE(table<EncoderSettings, std::string>({
      {{.codec = "libx246"}, "no video encoder 'libx246'"},
      {{.codec = "aac"}, "no video encoder 'aac'"},
      {{.codec = "mjpeg"}, "crf=18 for mjpeg"},
      {{.crf = 52}, "from 0 to 51"},
      {{.preset = "hasty"}, "hasty"},
  }));
  const Tidy folder;
  const Error error = error_of([&] { Mp4Encoder{folder / "clip.mp4", {32, 32}, test::clip_format, settings}; });
  CHECK(error.code.name() == "encoder_failed");
  CHECK_THAT(error.message, ContainsSubstring(complaint));
  CHECK_THAT(error_of([&] { check_encoder(settings); }).message, ContainsSubstring(complaint));
  folder.check();
}

TEST_CASE("a size or a place that cannot work is refused at setup") {
  const auto [size, name, complaint] = GENERATE(table<Size, std::string, std::string>({
      {{33, 32}, "clip.mp4", "33x32"},
      {{32, 0}, "clip.mp4", "32x0"},
      {{32, 32}, "missing/clip.mp4", "missing/clip.mp4: No such file"},
  }));
  const Tidy folder;
  const Error error = error_of([&] { Mp4Encoder{folder / name, size, test::clip_format, {}}; });
  CHECK(error.code.name() == "encoder_failed");
  CHECK_THAT(error.message, ContainsSubstring(complaint));
  folder.check();
}

TEST_CASE("after bad input the file is gone at once, and the encoder refuses more") {
  const Tidy folder;
  RawClip clip = RawClip::moving({32, 32}, 5);
  Mp4Encoder encoder{folder / "clip.mp4", clip.size, test::clip_format, {}};
  Error error;
  std::string code = "encoder_failed";
  SECTION("NaN or Inf") {
    clip.sound.back() = GENERATE(std::numeric_limits<float>::quiet_NaN(), -std::numeric_limits<float>::infinity());
    error = error_of([&] { encoder.add_audio(clip.sound); });
    code = "non_finite_output";
  }
  SECTION("uneven channels") {
    error = error_of([&] { encoder.add_audio(std::span{clip.sound}.first(3)); });
  }
  SECTION("frames first") {
    error = error_of([&] { encoder.add_frames(clip.pixels); });
  }
  SECTION("after the sound") {
    encoder.add_audio(clip.sound);
    SECTION("more sound") {
      error = error_of([&] { encoder.add_audio(clip.sound); });
    }
    SECTION("part of a frame") {
      error = error_of([&] { encoder.add_frames(std::span{clip.pixels}.first(1537)); });
    }
    SECTION("no frames") {
      error = error_of([&] { encoder.finish(); });
    }
  }
  CHECK(error.code.name() == code);
  CHECK(error.blame == Blame::group);
  folder.check();
  CHECK(error_of([&] { encoder.add_frames(clip.pixels); }) == error);
  CHECK(error_of([&] { encoder.finish(); }) == error);
}

TEST_CASE("an encoder dropped at any point leaves nothing, and a finished one leaves its file") {
  const Tidy folder;
  const RawClip clip = RawClip::moving({64, 64}, 17);
  for (int calls = 0; calls < 4; ++calls) {
    Mp4Encoder encoder{folder / "clip.mp4", clip.size, test::clip_format, {}};
    if (calls > 0) encoder.add_audio(clip.sound);
    for (int chunk = 1; chunk < calls; ++chunk) encoder.add_frames(clip.pixels);
  }
  folder.check();
  {
    Mp4Encoder encoder{folder / "clip.mp4", clip.size, test::clip_format, {}};
    clip.feed(encoder);
    encoder.finish();
    CHECK_THAT(error_of([&] { encoder.add_frames(clip.pixels); }).message, ContainsSubstring("already finished"));
  }
  CHECK(fs::remove(folder / "clip.mp4"));
  folder.check();
}

TEST_CASE("no failure of a single write, read or close goes unnoticed") {
  const Tidy folder;
  const RawClip clip = noisy_clip();
  Fault none;
  encode_with(none, clip, folder / "clip.mp4");
  CHECK(DecodedClip{folder / "clip.mp4"}.contents.video->frames == 22);
  REQUIRE(none.calls_seen > 10);

  for (int call = 0; call < none.calls_seen; ++call) {
    CAPTURE(call);
    Fault fault{.call = call};
    CHECK(error_of([&] { encode_with(fault, clip, folder / "clip.mp4"); }) ==
          Error{Blame::group, errc::encoder_failed, "injected: Input/output error"});
    folder.check();
  }
}

TEST_CASE("200 disks that fill at 200 different bytes leave nothing behind") {
  const Tidy folder;
  const RawClip clip = RawClip::moving({32, 32}, 5);
  clip.save(folder / "clip.mp4");
  const auto size = static_cast<std::int64_t>(fs::file_size(folder / "clip.mp4"));
  for (int i = 0; i < 200; ++i) {
    Fault fault{.capacity = (size - 1) * i / 199, .error = i % 2 == 0 ? ENOSPC : EDQUOT};
    CHECK(error_of([&] { encode_with(fault, clip, folder / "clip.mp4"); }).code.name() == "disk_full");
  }
  folder.check();
}

TEST_CASE("a disk that is already full is found at setup") {
  const test::TempDir folder;
  Fault full{.capacity = 0, .error = ENOSPC};
  const auto open = [&] {
    Mp4Encoder{std::make_unique<FaultyOutput>(folder / "clip.mp4", full), {32, 32}, test::clip_format, {}};
  };
  CHECK(error_of(open).code.name() == "disk_full");
}

TEST_CASE("the system's own limit on a file's size is a full disk") {
  const Tidy folder;
  const RawClip clip = noisy_clip();
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit small{100'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
  const Error error = error_of([&] { clip.save(folder / "clip.mp4"); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK(error.code.name() == "disk_full");
  CHECK_THAT(error.message, ContainsSubstring("clip.mp4: File too large"));
  folder.check();
}

TEST_CASE("of 32 encoders at once, those that fail do not touch the others") {
  const Tidy folder;
  constexpr int count = 32;
  const auto fails = [](int i) { return i % 3 == 0; };
  std::vector<RawClip> clips(count);
  std::vector<Fault> faults(count);
  for (int i = 0; i < count; ++i) {
    clips[i] = RawClip::moving({64, 48}, 22, i);
    if (fails(i)) faults[i].call = i / 3 % 5;
  }
  std::vector<std::future<void>> runs(count);
  for (int i = 0; i < count; ++i) {
    runs[i] = std::async(std::launch::async, [&, i] { encode_with(faults[i], clips[i], folder / std::to_string(i)); });
  }
  for (auto& run : runs) run.wait();

  for (int i = 0; i < count; ++i) {
    CAPTURE(i);
    if (fails(i)) {
      CHECK(error_of([&] { runs[i].get(); }).code.name() == "encoder_failed");
      continue;
    }
    runs[i].get();
    clips[i].save(folder / "alone");
    const bool same = test::read_file(folder / std::to_string(i)) == test::read_file(folder / "alone");
    CHECK(same);
    fs::remove(folder / std::to_string(i));
  }
  fs::remove(folder / "alone");
  folder.check();
}

}  // namespace
}  // namespace backlot
