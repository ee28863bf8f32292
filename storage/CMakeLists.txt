backlot_embed(backup backup/*.lua)
backlot_embed(library redis/library/*.lua)
backlot_embed(scripts redis/scripts/*.lua)

find_package(ZLIB REQUIRED)

backlot_library(storage backup redis jobs objects objects/aws objects/s3
  USES backlot::policy Threads::Threads
  PRIVATE backlot::group PkgConfig::hiredis PkgConfig::utf8proc OpenSSL::SSL OpenSSL::Crypto CURL::libcurl ZLIB::ZLIB)
