// The default for binary and count responses. The Gaussian default's candidates
// for Sigma are estimated without a fold of the tasks, and combined with the
// weights under which the folds are most likely.
#ifndef METARIDGE_FAMILIES_FAMILY_STACKER_H
#define METARIDGE_FAMILIES_FAMILY_STACKER_H

#include "families/task_likelihood.h"

namespace metaridge {

struct StackedFamilyFit {
  MarginalFit fit;
  Vector variance_proportions;  // as in `StackedFit`
};

// The tasks have been assigned to folds.
StackedFamilyFit stack_family_candidates(TaskLikelihood& likelihood);

}  // namespace metaridge

#endif
