#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer create_asset(const Call& call);
/// MiniMax's form of the same.
Answer upload_file(const Call& call);

/// In DreamVerse's form.
Answer upload_page_asset(const Call& call);
Answer list_assets(const Call& call);
Answer get_asset(const Call& call);
Answer download_asset(const Call& call);
Answer delete_asset(const Call& call);

}  // namespace backlot
