// The residual variance for the paper's estimators, which take it as known.
#ifndef METARIDGE_ESTIMATORS_MOMENT_RESIDUAL_VARIANCE_H
#define METARIDGE_ESTIMATORS_MOMENT_RESIDUAL_VARIANCE_H

#include "estimators/options.h"
#include "model/model_spec.h"
#include "passes/task_handles.h"

namespace metaridge {

// The best fit in which every column explains the same fraction of the
// response. It says how to weigh tasks of different sizes before Omega is
// known.
VarianceParameters fit_isotropic_model(ReducedTasks& tasks,
                                       HessianChoice choice);

// That of the options, if given. Otherwise the pooled variance within tasks, if
// it has ten degrees of freedom. Otherwise one step of Fisher scoring from the
// isotropic model, with Omega free.
double estimate_residual_variance(ReducedTasks& tasks,
                                  const EstimatorOptions& options);

}  // namespace metaridge

#endif
