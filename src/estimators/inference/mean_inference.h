// The covariance of the estimated mean, and the degrees of freedom of its
// contrasts.
#ifndef METARIDGE_ESTIMATORS_INFERENCE_MEAN_INFERENCE_H
#define METARIDGE_ESTIMATORS_INFERENCE_MEAN_INFERENCE_H

#include <vector>

#include "estimators/estimator.h"

namespace metaridge {

// A fit, in the standardised columns.
struct FittedModel {
  ColumnTransform transform;
  VarianceParameters parameters;
  Matrix fixed_basis;           // d x q
  Matrix coefficient_map;       // D x q: to the caller's columns and units
  std::vector<int> term_sizes;  // of the diagonal blocks of Sigma
  bool has_known_residual_variance = false;
};

// Returns `covariance`, D x D, and `df`, for each row of the k x D `contrasts`.
// A contrast of no variance has NaN. `whitened`, if not null, is the model's
// reduction whitened by its parameters; the auxiliary slot may be overwritten.
Record infer_mean(TaskAggregator& aggregator, const FittedModel& model,
                  MeanInferenceMethod method, const Matrix& contrasts,
                  const WhitenedTasks* whitened = nullptr);

// Returns `mean_model`, the rest of what `infer_mean` needs beside the
// standardised model, or `mean_inference`, its result for each of the caller's
// columns, if the options request that.
Record record_mean_model(const EstimationProblem& problem,
                         const VarianceParameters& parameters,
                         const WhitenedTasks& whitened);

}  // namespace metaridge

#endif
