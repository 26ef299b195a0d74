// The options of the estimators.
#ifndef METARIDGE_ESTIMATORS_OPTIONS_H
#define METARIDGE_ESTIMATORS_OPTIONS_H

#include <optional>
#include <vector>

#include "optim/problem.h"

namespace metaridge {

enum class HessianChoice { automatic, dense, matrix_free };
enum class MeanInferenceMethod { ml, reml, cluster_robust };

// The least residual variance, as a fraction of the response's. The square root
// of the machine epsilon leaves V half of its digits.
constexpr double kRelativeVarianceFloor = 1e-8;

struct EstimatorOptions {
  std::optional<double> residual_variance;  // held fixed, if given
  double relative_variance_floor = kRelativeVarianceFloor;
  int fold_count = 1;
  bool has_content_folds = false;  // are the folds derived from the rows?
  HessianChoice hessian = HessianChoice::automatic;
  SolverOptions solver;
  // For a fit that keeps no rows, from which it could be computed later.
  std::optional<MeanInferenceMethod> mean_inference;

  // For the estimators of the paper, which tune if there are several folds.
  std::vector<double> lambdas;        // empty: an automatic path
  std::vector<int> stage_one_counts;  // values of L0; empty: an automatic grid
  bool uses_raw_units = false;  // does lambda apply to the caller's units?
  bool is_riemannian = false;
  Matrix start;  // for the Riemannian solver; may be empty
};

}  // namespace metaridge

#endif
