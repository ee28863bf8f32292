#pragma once

#include <string>
#include <string_view>

namespace backlot {

/// Compresses the lines of a finished job's records. library/packs.lua says which they are, and where a pack is kept.
std::string make_pack(std::string_view lines);

/// A script cannot open a pack, so its reply has the pack itself, and marks where its lines belong. This puts them
/// there.
std::string with_packs_opened(std::string reply);

}  // namespace backlot
