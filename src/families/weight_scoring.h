// The minimisation of a marginal deviance whose variances are a few
// non-negative weights.
#ifndef METARIDGE_FAMILIES_WEIGHT_SCORING_H
#define METARIDGE_FAMILIES_WEIGHT_SCORING_H

#include "families/marginal_model.h"
#include "optim/nonnegative_qp.h"

namespace metaridge {

// The local optimum from `start`, with `choose_default_options(effect_count)`.
// `subproblem` is the variance model of `model`.
MarginalFit minimise_over_weights(MarginalModel& model,
                                  const NonnegativeQpSolver& subproblem,
                                  const FamilyParameters& start,
                                  double effect_count);

}  // namespace metaridge

#endif
