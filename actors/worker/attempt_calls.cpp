#include "actors/worker/attempt_calls.hpp"

#include <fmt/core.h>

#include "actors/runtime/removal.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/media/image/animation.hpp"
#include "workers/media/recording/recording.hpp"

namespace backlot::attempt {
namespace {

/// No other attempt could do without one that is missing or damaged, so that fails the job.
Content fetch_input(ObjectStore& objects, const Input& input) {
  // In shared memory, since a worker may have no TMPDIR to write in.
  const std::optional<Content> content = objects.find_content(input.object.key, Spool{Blob::empty_file()});
  if (content && content->sha256() == input.object.sha256) return *content;
  std::string role = name_of(input.role);
  std::ranges::replace(role, '_', ' ');
  throw Failure{Blame::request, input.is_reference() ? errc::reference_lost : errc::keyframe_lost,
                fmt::format("the job's {} is {} in the object store; submit the job again", role,
                            content ? "damaged" : "missing")};
}

/// Decoded, and end to end.
Blob fetch_inputs(ObjectStore& objects, const ClipSpec& spec) {
  Descriptor all = Blob::empty_file();
  for (const Input& input : spec.inputs) {
    const Content content = fetch_input(objects, input);
    if (input.kind != MediaKind::image) {
      decode_recording(content, Excerpt::of(input, spec), input.shape, all);
      continue;
    }
    content.for_each_block([&](std::string_view block) {
      if (!all.write_all(block.data(), block.size()))
        throw_errno(Blame::group, errc::out_of_memory, "filling shared memory");
    });
  }
  return Blob::adopt(std::move(all));
}

Blob fetch_resume_point(ObjectStore& objects, const StoredObject& object) {
  const std::string bytes = objects.get(object.key);
  if (sha256_hex(bytes) != object.sha256) throw Failure{Blame::dependency, errc::object_corrupt, "it is damaged"};
  return Blob::copy_of(bytes);
}

struct Carrier {
  const Lease& lease;
  JobStore& store;
  ObjectStore& objects;

  Reply operator()(const Fetch& fetch) const {
    for (const Lora& lora : fetch.spec.loras) fetch.shelf.fetch(lora, objects);
    Reply reply{.inputs = fetch_inputs(objects, fetch.spec)};
    try {
      if (fetch.resume_point) reply.resume = fetch_resume_point(objects, fetch.resume_point->object);
    } catch (const Failure& failure) {
      reply.resume_error = failure.error();
    }
    return reply;
  }

  Reply operator()(const Renew& renew) const { return {store.renew(lease, renew.progress, renew.serial)}; }

  Reply operator()(const SaveResumePoint& save) const {
    const StoredObject object = objects.put(save.key, save.made.state.text());
    const Verdict verdict = store.record_resume_point(lease, {object, save.made.step, save.fingerprint});
    if (verdict == Verdict::done && !save.older_key.empty()) objects.remove(save.older_key);
    return {verdict};
  }

  /// Each replaces the attempt's last.
  StoredPreview put(const SavePreview& save) const {
    const auto& [step, size, pixels] = save.preview;
    const std::string file = encode_preview(size, pixels.as<std::uint8_t>(), save.seconds);
    return {objects.put(attempt_key(lease, "preview.webp"), file).key, step};
  }

  Reply operator()(const SavePreview& save) const { return {store.record_preview(lease, put(save))}; }

  Reply operator()(const Pause& pause) const {
    const SaveResumePoint& save = pause.resume_point;
    const ResumePoint point{objects.put(save.key, save.made.state.text()), save.made.step, save.fingerprint};
    const Verdict verdict = store.pause(lease, point, put(pause.preview), pause.progress);
    if (verdict == Verdict::done && !save.older_key.empty()) objects.remove(save.older_key);
    return {verdict};
  }

  Reply operator()(const Publish& publish) const { return {store.publish(lease, publish.stored, publish.progress)}; }

  Reply operator()(const End& end) const { return {store.end_attempt(lease, end.error, end.rest)}; }

  Reply operator()(const Withdraw& withdraw) const {
    remove_objects(objects, withdraw.keys, "it was never published");
    return {};
  }
};

}  // namespace

Lane lane_of(const Call& call) {
  if (std::holds_alternative<Renew>(call)) return Lane::heartbeat;
  return std::holds_alternative<Publish>(call) || std::holds_alternative<End>(call) ? Lane::store : Lane::objects;
}

Reply carry_out(const Call& call, const Lease& lease, JobStore& store, ObjectStore& objects) {
  return std::visit(Carrier{lease, store, objects}, call);
}

}  // namespace backlot::attempt
