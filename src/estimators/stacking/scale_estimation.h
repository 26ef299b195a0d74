// Maximum a posteriori estimation of the distribution of tasks' scales, with
// Sigma and the mean held fixed.
#ifndef METARIDGE_ESTIMATORS_STACKING_SCALE_ESTIMATION_H
#define METARIDGE_ESTIMATORS_STACKING_SCALE_ESTIMATION_H

#include "data/task_posterior.h"
#include "passes/task_handles.h"

namespace metaridge {

// With a smaller sigma2, as a fraction of the variance of y, the spectra of
// the tasks would lose the noise to rounding.
constexpr double kMinResidualVarianceForScales = 1e-7;

struct ScalesFit {
  TaskScales scales;  // inactive without evidence that scales differ
  // Averages over tasks, of s and of ratio s.
  double noise_scale = 1;
  double covariance_scale = 1;
  Vector parameters;  // a start for the next fit
};

// Leaves the profiles cached for `WeighTasksPass`. `start` may be empty.
ScalesFit fit_task_scales(ReducedTasks& tasks, TaskPrior prior,
                          const Vector& start = {});

// Stores the weights. Returns whether they differ enough to change a fit.
bool weigh_tasks(ReducedTasks& tasks, const TaskScales& scales);

// The scales of `fit`, relative to the averages, and without the ratios that
// are too improbable to matter.
TaskScales normalise_scales(const ScalesFit& fit);

}  // namespace metaridge

#endif
