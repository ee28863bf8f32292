backlot_library(raster
  SOURCES colour.cpp raster.cpp
  USES backlot::scheduler
  PRIVATE PkgConfig::lcms)
backlot_library(ffmpeg
  SOURCES ffmpeg.cpp
  USES backlot::scheduler PkgConfig::ffmpeg)
backlot_library(media
  SOURCES clip_reader.cpp encoder_timing.cpp encoders.cpp exif.cpp fragment_encoder.cpp fragments.cpp image.cpp
          image_process.cpp jpeg.cpp loudness.cpp mp4_encoder.cpp mp4_muxer.cpp opening.cpp output.cpp png.cpp
          previews.cpp probe.cpp resize.cpp versions.cpp webp.cpp
  USES backlot::scheduler
  PRIVATE backlot::ffmpeg backlot::group backlot::raster PkgConfig::images)
# A fused multiply-add would change the last bit of a weight.
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

add_executable(backlot-image decoders/gif_bmp.cpp decoders/heif.cpp decoders/heif_index.cpp decoders/main.cpp
                             decoders/tiff.cpp)
target_link_libraries(backlot-image PRIVATE backlot::ffmpeg backlot::raster PkgConfig::more_images)
target_compile_definitions(backlot-image PRIVATE BACKLOT_SANITIZE=$<BOOL:${BACKLOT_SANITIZE}>)
add_dependencies(backlot_media backlot-image)
