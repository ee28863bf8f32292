#pragma once

#include "api/request/fields.hpp"
#include "scheduler/models/family.hpp"

/// Fields that nothing here follows. None may be dropped if the video would then not be the one that was asked for.
namespace backlot::request {

/// What the clip is made with.
struct ClipTerms {
  const ModelFamily& family;
  int fps;
};

/// Refuses a field that holds media or asks for a feature that is missing here, however deep within it.
/// The settings of a clip count too, and so does a rate other than the clip's.
void refuse_unread(const Field& field, ClipTerms terms);

/// Does that for every field that is left, and takes those that are known to make no difference.
void take_unread(Fields& fields, ClipTerms terms);

}  // namespace backlot::request
