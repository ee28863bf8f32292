#pragma once

#include "ops/backlot/client/patient_client.hpp"
#include "ops/backlot/videos/videos.hpp"

namespace backlot::client {

/// Prints the videos that pass the options' filters, each page as it comes.
void print_list(PatientClient& server, const VideosOptions& options);

}  // namespace backlot::client
