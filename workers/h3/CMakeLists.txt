backlot_library(h3
  SOURCES adapter.cpp adapter_file.cpp adapter_scale.cpp attention.cpp audio_decoder.cpp backend.cpp bench.cpp
          bench_loading.cpp bench_main.cpp checkpoint.cpp config.cpp dit.cpp inspection.cpp keyframe_encoder.cpp
          layout.cpp memory.cpp model.cpp modulation.cpp names.cpp presentation.cpp qkv_order.cpp recipe.cpp render.cpp
          resume.cpp sampling.cpp schedule.cpp sources.cpp survey.cpp text_encoder.cpp video_decoder.cpp
          vision_tower.cpp
  USES backlot::backend
  PRIVATE backlot::tensor backlot::text cli11)
