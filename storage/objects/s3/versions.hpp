#pragma once

#include "storage/objects/s3/calls.hpp"

/// In a bucket with versioning, a removal only hides the object, whose bytes are still billed.
namespace backlot::s3 {

enum class Removal { gone, hidden };

/// A key that does not exist is no error.
Removal remove_or_hide(Bucket& bucket, const std::string& key);

/// Removes every version of that very key for good, and then the marks that hid them.
void remove_versions(Bucket& bucket, const std::string& key);

/// Whether a lifecycle rule removes the old versions of all objects under the store's prefix.
bool expires_old_versions(Bucket& bucket);

}  // namespace backlot::s3
