#include "workers/media/video/tags.hpp"

#include "scheduler/base/json.hpp"
#include "scheduler/job/job.hpp"
#include "scheduler/job/provenance.hpp"

namespace backlot {

Tags tags_of(const Job& job) {
  const std::optional<Capabilities>& model = job.status.model;
  if (!model) return {};
  return {model->synthetic ? "synthetic: made without trained weights" : "",
          to_text(provenance_of(*model, job.request.spec))};
}

}  // namespace backlot
