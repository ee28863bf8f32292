backlot_library(request
  SOURCES base64.cpp clip_fields.cpp fields.cpp form.cpp framing.cpp image_fields.cpp image_source.cpp media_signs.cpp
          names.cpp order.cpp size_fields.cpp submission.cpp text.cpp tree.cpp unread.cpp
  USES backlot::scheduler
  PRIVATE PkgConfig::utf8proc)

backlot_library(keyframes
  SOURCES fitting.cpp keyframes.cpp
  USES backlot::media backlot::outbound backlot::request)
