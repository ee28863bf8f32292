#include "api/videos/staging.hpp"

#include "actors/workflow/workflow.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/ingest/references.hpp"
#include "api/videos/stored_media.hpp"
#include "api/videos/stored_video.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {

StagedInputs::StagedInputs(const Call& call, Submission& submission) {
  const Fetcher fetch = fetcher_for(call.api, call.tenant, call.key);
  const std::vector<Image> images = fit_keyframes(submission, fetch);
  inputs_ = prepare_references(submission, fetch);
  JobRequest& request = submission.request;
  const auto add = [&](const Image& image) {
    return StoredObject{.sha256 = inputs_.emplace_back(std::string{bytes_of(image)}).sha256()};
  };
  for (std::size_t i = 0; i < images.size(); ++i) request.spec.add_keyframe(submission.images[i].role, add(images[i]));
  if (submission.extends.empty()) return;

  const int frames = submission.earlier_frames;
  const LocalCopy earlier = copy_video(call.api.objects, submission.earlier_file);
  earlier_video_ = Content::of_file(earlier.path());
  const Image last = centred(end_frame_of(earlier.path(), frames - 1, request.spec.format), request.spec.canvas());
  request =
      Workflow::extending({submission.extends, submission.earlier_file}, frames, add(last), request).next().value();
}

std::vector<std::string> StagedInputs::store(ObjectStore& objects, NewJob& job) const {
  std::vector<std::string> keys;
  const std::vector<Input>& inputs = job.request.spec.inputs;
  store(job.request, [&](const Content& content) {
    const std::size_t index = keys.size();
    keys.push_back(index < inputs.size() ? input_key(job.id, inputs[index].role, index) : source_key(job.id));
    return objects.put_content(keys.back(), content);
  });
  return keys;
}

void StagedInputs::store(JobRequest& request, const std::function<StoredObject(const Content&)>& keep) const {
  for (std::size_t i = 0; i < inputs_.size(); ++i) request.spec.inputs.at(i).object.key = keep(inputs_[i]).key;
  if (earlier_video_) request.delivery.follows.value().copy.key = keep(*earlier_video_).key;
}

}  // namespace backlot
