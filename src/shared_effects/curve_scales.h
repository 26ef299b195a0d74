// The default for curves when the tasks are the only grouping factor. The model
// is then an ordinary one with further columns, and its tasks get their scales
// as the default's do.
#ifndef METARIDGE_SHARED_EFFECTS_CURVE_SCALES_H
#define METARIDGE_SHARED_EFFECTS_CURVE_SCALES_H

#include <optional>
#include <vector>

#include "data/task_posterior.h"
#include "data/task_store.h"
#include "shared_effects/variance_estimate.h"

namespace metaridge {

// The task factor's prior. Its design has the task factor's columns, then the
// mean's curves and the fixed effects that are not sparse.
struct TaskModel {
  ColumnTransform transform;
  TaskPrior prior;
  std::vector<Index> mean_columns;  // those of the tree, after the task's own
};

// At the last value of `deviance`, which had `covariances`.
TaskModel build_task_model(const FactorModel& model,
                           const ProfiledDeviance& deviance,
                           const Matrices& covariances);

struct ScaledEstimate {
  VarianceEstimate variances;
  TaskScales scales;
  std::optional<double> residual_variance;  // the tasks' mean, if they differ
};

// `equations` are those of the rows of `source`.
ScaledEstimate estimate_with_task_scales(const FactorModel& model,
                                         const EliminationTree& tree,
                                         const NormalEquations& equations,
                                         FactorSource& source,
                                         const SolverOptions& options);

}  // namespace metaridge

#endif
