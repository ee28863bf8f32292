#pragma once

#include "storage/objects/object_store.hpp"
#include "storage/redis/script_runner.hpp"

/// Objects that belong to no job. storage/redis/library/kept.lua says how none is left behind. These block, and fail as
/// JobStore does.
namespace backlot {

/// The object that holds one of a LoRA's files, written now if there is none. It stays for a week after the last call,
/// and for as long as a job from then has not ended.
StoredObject keep_lora_file(ScriptRunner& scripts, ObjectStore& objects, const Content& file,
                            const std::string& sha256);

/// Whether such an object is still kept. That counts as a use.
bool use_lora_file(ScriptRunner& scripts, const StoredObject& object);

/// Stores an input for several jobs. It goes in a day unless one is accepted that names it, and then with the last.
StoredObject share_input(ScriptRunner& scripts, ObjectStore& objects, const Content& content);

/// Those of these inputs that no job names may go at once.
void abandon_inputs(ScriptRunner& scripts, const std::vector<std::string>& keys);

/// The keys of some objects that nothing needs any more, less those that have been `removed`.
std::vector<std::string> doomed_objects(ScriptRunner& scripts, const std::vector<std::string>& removed);

}  // namespace backlot
