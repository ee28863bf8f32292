#include "api/videos/staging.hpp"

#include "actors/workflow/workflow.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/ingest/references.hpp"
#include "api/videos/source_video.hpp"
#include "api/videos/stored_media.hpp"
#include "api/videos/stored_video.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {

StagedInputs::StagedInputs(const Call& call, Submission& submission, const std::string& job)
    : images_{fit_keyframes(submission, fetcher_for(call.api, call.tenant))},
      references_{prepare_references(submission, fetcher_for(call.api, call.tenant))} {
  JobRequest& request = submission.request;
  for (std::size_t i = 0; i < references_.size(); ++i)
    request.spec.inputs[i].object.key = input_key(job, InputRole::reference, i);
  const auto described = [&](InputRole role, const Image& image) {
    return StoredObject{.key = input_key(job, role), .sha256 = sha256_hex(bytes_of(image))};
  };
  for (std::size_t i = 0; i < images_.size(); ++i) {
    request.spec.add_keyframe(submission.images[i].role, described(submission.images[i].role, images_[i]));
  }
  if (submission.extends.empty()) return;

  const Job earlier = finished_video(call, submission.extends);
  const int frames = earlier.request.frames();
  earlier_video_.emplace(*open_video(call.api.objects, earlier));
  images_ = {centred(end_frame_of(earlier_video_->path(), frames - 1, request.spec.format), request.spec.canvas())};
  StoredObject copy = earlier.status.video.value();
  copy.key = source_key(job);
  request =
      Workflow::extending({earlier.status.id, copy}, frames, described(InputRole::first_frame, images_[0]), request)
          .next()
          .value();
}

std::vector<std::string> StagedInputs::store(ObjectStore& objects, const JobRequest& request) const {
  std::vector<std::string> keys;
  keys.reserve(images_.size() + references_.size() + 1);
  for (std::size_t i = 0; i < images_.size(); ++i) {
    keys.push_back(objects.put(request.spec.inputs.at(i).object.key, bytes_of(images_[i])).key);
  }
  for (std::size_t i = 0; i < references_.size(); ++i) {
    keys.push_back(objects.put_content(request.spec.inputs.at(i).object.key, references_[i]).key);
  }
  if (earlier_video_) keys.push_back(objects.put_file(request.delivery.follows->copy.key, earlier_video_->path()).key);
  return keys;
}

}  // namespace backlot
