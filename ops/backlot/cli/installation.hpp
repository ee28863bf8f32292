#pragma once

namespace backlot {

/// The commit that this program was built from, with "-dirty" if files had been changed; or "unknown".
const char* source_revision();

/// An installed backlot-rank looks for libtorch at lib/backlot/torch, which a package leaves out. While that is
/// missing, this points the ranks at TORCH_ROOT, or else at the wheel that ops/run has installed for this user.
void lend_libtorch();

}  // namespace backlot
