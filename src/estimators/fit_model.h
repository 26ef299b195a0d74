// A whole fit: standardise, reduce, estimate the variances, then the mean.
#ifndef METARIDGE_ESTIMATORS_FIT_MODEL_H
#define METARIDGE_ESTIMATORS_FIT_MODEL_H

#include "estimators/estimator.h"

namespace metaridge {

// Leaves the tasks reduced in the model's slot. `options` are in the caller's
// units. R's `new_metaridge()` reads the record.
Record fit_model(TaskAggregator& aggregator, const ModelSpec& spec,
                 const Estimator& estimator, const EstimatorOptions& options);

Record record_task_scales(const TaskScales& scales);
// Counts the directions in which the variance between tasks is more than
// rounding, as a fraction of all the variance that a task shows in them.
// `mean_gram` is the mean of Z' V^-1 Z over tasks.
int compute_covariance_rank(const Matrix& covariance, const Matrix& mean_gram);

// The aliased columns, and the combinations of columns that are always zero.
Record record_null_space(const Standardisation& columns);

}  // namespace metaridge

#endif
