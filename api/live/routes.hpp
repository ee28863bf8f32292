#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer open_socket(const Call& call);

// page_routes.cpp
Answer show_generation_capabilities(const Call& call);
Answer show_creation_capabilities(const Call& call);
Answer list_curated_presets(const Call& call);
Answer list_lora_styles(const Call& call);
Answer refuse_developer_tool(const Call& call);

}  // namespace backlot
