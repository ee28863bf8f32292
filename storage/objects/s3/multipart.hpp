#pragma once

#include "storage/objects/s3/calls.hpp"

namespace backlot::s3 {

/// Does what the request `put` would, for a file that may be too large for one. The store checks each part against its
/// SHA-256. After a failure it is asked to drop the parts; those of a process that dies stay until a lifecycle rule
/// removes them.
void upload_in_parts(Bucket& bucket, const Request& put, const Content& content);

}  // namespace backlot::s3
