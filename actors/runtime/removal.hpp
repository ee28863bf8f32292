#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/objects/object_store.hpp"

/// The ways in which a job's objects are removed. Each touches only what backlot wrote, and logs every removal. If an
/// object cannot be removed, the others still are, and then its Failure is thrown.
namespace backlot {

void remove_objects(ObjectStore& objects, const std::vector<std::string>& keys, std::string_view reason);

/// Its resume points, and the uploads that never finished.
void remove_temporaries(ObjectStore& objects, const std::string& job);

/// An asset's object or a LoRA's, and any upload of it that never finished.
void remove_kept_object(ObjectStore& objects, const std::string& key);

/// Its video and its inputs too.
void remove_job_objects(ObjectStore& objects, const std::string& job, std::string_view reason);

}  // namespace backlot
