#include <csignal>

#include <sys/resource.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/workers/films.hpp"
#include "workers/media/video/fragment_encoder.hpp"
#include "workers/media/video/joiner.hpp"

namespace backlot {
namespace {

using test::DecodedClip;
using test::error_of;
using test::Film;
using test::RawClip;

constexpr std::array file_formats{FileFormat::mp4, FileFormat::prores, FileFormat::h265, FileFormat::webm,
                                  FileFormat::wav};

TEST_CASE("deliverables have names, and are known by what people write", "[assembly]") {
  const Deliverable sized{FileFormat::prores, {1920, 1080}};
  CHECK(sized.name() + "." + sized.extension() + " " + sized.media_type() == "prores-1920x1080.mov video/quicktime");
  CHECK(Json(sized).get<Deliverable>() == sized);
  for (const FileFormat format : file_formats) CHECK(format_named(Deliverable{format}.name()) == format);
  CHECK(format_named("prores_422") == FileFormat::prores);
  CHECK(format_named("h.265") == FileFormat::h265);
  CHECK(!format_named("prores4444"));
}

TEST_CASE("a size that does not suit is refused before any work", "[assembly]") {
  for (const FileFormat format : file_formats) check_deliverable({format});
  check_deliverable({FileFormat::h265, {3840, 2160}});
  for (const Deliverable bad : {Deliverable{FileFormat::wav, {64, 64}},
                                {FileFormat::webm, {65, 64}},
                                {FileFormat::h265, {64, 8}},
                                {FileFormat::mp4, {0, 720}},
                                {FileFormat::prores, {16384, 64}}}) {
    const Error error = error_of([&] { check_deliverable(bad); });
    CHECK((error.code == errc::unsupported_parameter && error.param == "formats"));
  }
}

TEST_CASE("a master loses nothing, and is gone after a failure", "[assembly]") {
  Film film;
  RawClip clip = RawClip::moving(film.assembly.size, 22);
  const DecodedClip decoded{film.write_master(clip)};
  CHECK((decoded.pixels == clip.pixels));
  CHECK((decoded.sound == clip.sound));

  MasterWriter master{film.folder / "bad", clip.size, test::clip_format};
  clip.sound[5] = NAN;
  CHECK(error_of([&] { master.add_audio(clip.sound); }).code == errc::non_finite_output);
  CHECK(!std::filesystem::exists(film.folder / "bad"));
  CHECK(error_of([&] { master.finish(); }).code == errc::non_finite_output);
}

TEST_CASE("every format has the pieces' frames in order, and as much sound", "[assembly]") {
  Film film;
  film.assembly.tags = {"made up", "{}"};
  std::vector<std::uint8_t> pixels;
  for (const int frames : {7, 1, 10}) {
    const RawClip clip = RawClip::moving(film.assembly.size, frames, 9 * frames);
    film.add_file(film.write_master(clip), frames);
    pixels.insert(pixels.end(), clip.pixels.begin(), clip.pixels.end());
  }
  for (const FileFormat format : file_formats) film.want({format});
  film.make();
  CHECK(film.warnings.empty());

  for (const auto& [deliverable, path] : film.assembly.outputs) {
    CAPTURE(deliverable.name());
    const auto index = static_cast<std::size_t>(deliverable.format);
    const DecodedClip clip{path};
    const int rate = deliverable.format == FileFormat::mp4 ? 32000 : 48000;
    CHECK(clip.contents.damage.empty());
    CHECK(clip.contents.comment == "made up");
    CHECK(clip.contents.duration == Approx(0.75).margin(1e-6));
    CHECK(clip.contents.audio.value().codec == std::array{"aac", "pcm_s24le", "aac", "opus", "pcm_s24le"}[index]);
    CHECK(clip.contents.audio.value().sample_rate == rate);
    CHECK(std::ssize(clip.sound) == 2 * rate * 3 / 4);
    if (deliverable.format == FileFormat::wav) continue;
    const VideoTrack& video = clip.contents.video.value();
    CHECK(video.codec == std::array{"h264", "prores", "hevc", "vp9"}[index]);
    CHECK((video.bt709 && video.start == 0));
    REQUIRE(video.frames == 18);
    CHECK(test::psnr(clip.pixels, pixels, 255) > 35);
  }
  const std::string h265 = test::read_file(film.assembly.outputs[2].path);
  CHECK(h265.find("hvc1") < h265.find("mdat"));
}

TEST_CASE("a film of a frame or two is whole in every format", "[assembly]") {
  const int frames = GENERATE(1, 2);
  Film film;
  film.add(frames, test::tone(440, 0.5));
  for (const FileFormat format : file_formats) film.want({format});
  film.make();
  for (const auto& [deliverable, path] : film.assembly.outputs) {
    CAPTURE(deliverable.name());
    CHECK(DecodedClip{path}.contents.duration == Approx(frames / 24.0).margin(1e-3));
  }
}

TEST_CASE("finished, extended and live videos are pieces too, and give up their sound", "[assembly]") {
  Film film;
  const Size size = film.assembly.size;
  const RawClip clip = RawClip::moving(size, 12);
  const auto segment = [&](int first_frame, const EncoderSettings& settings) {
    SegmentShape shape;
    shape.size = size;
    shape.format = test::clip_format;
    shape.frames = 12;
    shape.first_frame = first_frame;
    FragmentEncoder encoder{shape, settings, {}, [](std::string_view) {}};
    encoder.add_audio(clip.sound);
    encoder.add_frames(clip.pixels);
    return std::string{encoder.file()};
  };
  clip.save(film.folder / "plain");
  Joiner extension{file_output(film.folder / "extended"), test::clip_format};
  extension.add(film.folder / "plain", segment(12, settings_to_follow(film.folder / "plain", size, test::clip_format,
                                                                      {.crf = 12, .preset = "fast"})));
  extension.finish();
  Joiner session{file_output(film.folder / "live"), test::clip_format};
  for (const int first_frame : {0, 12}) session.add(segment(first_frame, live_settings(18)));
  session.finish();

  for (const auto& [name, frames] : {std::pair{"plain", 12}, {"extended", 24}, {"live", 24}}) {
    film.add_file(film.folder / name, frames);
    extract_sound(film.folder / name, film.folder / "sound");
    CHECK(std::ssize(DecodedClip{film.folder / "sound"}.sound) == 2 * 2000 * frames);
  }
  const auto path = film.want({});
  film.make();
  const DecodedClip joined{path};
  std::vector<std::uint8_t> pixels;
  for (int i = 0; i < 5; ++i) pixels.insert(pixels.end(), clip.pixels.begin(), clip.pixels.end());
  REQUIRE(joined.pixels.size() == pixels.size());
  CHECK(test::psnr(joined.pixels, pixels, 255) > 33);
  CHECK(joined.sound.size() == 2 * 80000);
}

TEST_CASE("a stated size crops a picture of nearly its shape, and puts any other between bars", "[assembly]") {
  const FileFormat format = GENERATE(FileFormat::mp4, FileFormat::prores);
  // A bright square of 32 pixels in the middle of a grey picture.
  Film film{test::clip_format, {112, 64}};
  RawClip clip = film.plain_clip(1, test::steady(0));
  for (int y = 16; y < 48; ++y) std::fill_n(clip.pixels.begin() + y * 112 + 40, 32, 220);
  film.add_file(film.write_master(clip), 1);
  const auto [size, side, corner] =
      GENERATE(table<Size, int, int>({{{320, 180}, 91, 128}, {{224, 224}, 64, 16}, {{224, 32}, 16, 16}}));
  const auto path = film.want({format, size});
  film.make();

  const DecodedClip scaled{path};
  REQUIRE(scaled.size == size);
  std::vector<int> columns, rows;
  for (int x = 0; x < size.width; ++x) {
    if (scaled.pixels[size.height / 2 * size.width + x] > 174) columns.push_back(x);
  }
  for (int y = 0; y < size.height; ++y) {
    if (scaled.pixels[y * size.width + size.width / 2] > 174) rows.push_back(y);
  }
  REQUIRE(std::ssize(columns) == Approx(side).margin(1));
  REQUIRE(std::ssize(rows) == Approx(side).margin(1));
  CHECK(columns.front() + columns.back() + 1 == Approx(size.width).margin(2));
  CHECK(rows.front() + rows.back() + 1 == Approx(size.height).margin(2));
  CHECK(scaled.pixels.front() == Approx(corner).margin(2));
  CHECK(scaled.pixels.back() == Approx(128).margin(2));
}

TEST_CASE("a piece that is not what was promised fails the film, and leaves no file", "[assembly]") {
  Film film;
  film.add(6, test::steady(0));
  const auto good = film.write_master(RawClip::moving(film.assembly.size, 6));
  const std::string bytes = test::read_file(good);
  const auto add_bytes = [&](const std::string& part) {
    film.assembly.pieces.push_back({[part] { return Content{part}; }, 6});
  };
  SECTION("too short") { film.add_file(good, 7); }
  SECTION("too long") { film.add_file(good, 5); }
  SECTION("another size") { film.add_file(film.write_master(RawClip::moving({32, 32}, 6)), 6); }
  SECTION("other channels") { film.assembly.format.channels = 1; }
  SECTION("cut off") { add_bytes(bytes.substr(0, bytes.size() / 2)); }
  SECTION("no video") { add_bytes("text"); }
  SECTION("empty") { add_bytes(""); }
  const auto path = film.want({});
  const Error error = error_of([&] { film.make(); });
  CHECK((error.blame == Blame::request && error.code == errc::unreadable_clip));
  CHECK(!std::filesystem::exists(path));
}

TEST_CASE("pieces are opened in turn, and progress can abandon the film", "[assembly]") {
  Film film;
  int done = 0;
  std::vector<int> opened_at;
  for (int i = 0; i < 3; ++i) {
    film.add(4, test::steady(0));
    AssemblyPiece& piece = film.assembly.pieces.back();
    piece.open = [&, open = piece.open] {
      opened_at.push_back(done);
      return open();
    };
  }
  const auto path = film.want({});
  const auto on_progress = [&](int frames) {
    done = frames;
    if (done == 12) throw Failure{Blame::request, errc::too_large, "enough"};
  };
  CHECK(error_of([&] { assemble(film.assembly, on_progress); }).message == "enough");
  CHECK(opened_at == std::vector{0, 4, 8});
  CHECK(!std::filesystem::exists(path));
}

TEST_CASE("a disk that fills is named as the cause, and no output stays", "[assembly]") {
  Film film;
  film.add_file(film.write_master(RawClip::moving(film.assembly.size, 12)), 12);
  film.want({});
  film.want({GENERATE(FileFormat::wav, FileFormat::prores)});
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{100'000, usual.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &small);
  Error error;
  try {
    film.make();
  } catch (...) {
    error = current_error();
  }
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK(error.code == errc::disk_full);
  for (const AssemblyOutput& output : film.assembly.outputs) CHECK(!std::filesystem::exists(output.path));
}

}  // namespace
}  // namespace backlot
