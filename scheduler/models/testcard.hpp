#pragma once

#include "scheduler/models/family.hpp"

/// A family with no model, which the null backend renders. None of its rules is H3's, so tests on it find any place
/// that assumes one of those.
namespace backlot::testcard {

const ModelFamily& family();

}  // namespace backlot::testcard
