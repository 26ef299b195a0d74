// The default's errors on held-out tasks, beside those of simpler models. Each
// row is predicted from the other rows of its task.
#ifndef METARIDGE_ESTIMATORS_STACKING_HELD_OUT_H
#define METARIDGE_ESTIMATORS_STACKING_HELD_OUT_H

#include "data/task_scales.h"
#include "estimators/stacking/stacker.h"
#include "passes/leave_one_out.h"

namespace metaridge {

// With e a task's sums of squared errors, for: the fit, pooled least squares, a
// random intercept, and scaled ridge.
struct HeldOutErrors {
  Vector squared_errors;  // the sum of e
  Matrix error_products;  // the sum of e e'
  double mixture_weight =
      1;  // the one that the errors support, and the fit uses
};

// The least-squares weight of the mixture, with a normal prior that has the
// mean and variance of a uniform one, and an error variance that is clustered
// by task.
double estimate_mixture_weight(const LeaveOneOutPass::Result& sums);

// `likelihood` and the `common` fit are on the unweighted tasks of `problem`.
HeldOutErrors compute_held_out_errors(EstimationProblem& problem,
                                      Likelihood& likelihood,
                                      const ComponentsFit& common,
                                      const StackedFit& fit,
                                      const TaskScales& scales);

}  // namespace metaridge

#endif
