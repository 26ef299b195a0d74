// The uncertainty of predictions, which includes that of the mean by
// Henderson's formula. Task t of the queries has the labelled rows of task t of
// `labelled`. Results are in the caller's units.
#ifndef METARIDGE_MODEL_UNCERTAINTY_H
#define METARIDGE_MODEL_UNCERTAINTY_H

#include "model/task_summary.h"

namespace metaridge {

struct UncertaintyModel {
  ColumnTransform transform;  // of the queries
  TaskPrior prior;
  Matrix mean_covariance;  // d x d
  // Its part that is due to Sigma. If it is empty, the whole variance of a
  // prediction counts as due to Sigma.
  Matrix between_mean_covariance;
};

// Is the target design mean + Z b, or Z b alone?
enum class PredictionTarget { coefficients, random_effects };

// The error of a prediction is Student's t, with these for each row.
struct PredictionErrors {
  View squared_scales;
  View degrees_of_freedom;      // infinite without task scales
  View between_task_fractions;  // of the squared scale, due to Sigma
};

// `noise_multiples` has, for each row or once for all, the multiple of the
// residual variance to add: 1 / weight for a response, and 0 for its mean.
void compute_prediction_errors(const LabelledTasks& labelled,
                               const TaskData& queries,
                               const UncertaintyModel& model,
                               PredictionTarget target,
                               const ConstView& noise_multiples,
                               const PredictionErrors& out);

// The covariance of the errors in the means of the rows of a single task. With
// task scales, it is the average of its scale matrices over the ratios.
Matrix compute_prediction_covariance(const LabelledTasks& labelled,
                                     const TaskData& queries,
                                     UncertaintyModel model);

}  // namespace metaridge

#endif
