// The Gaussian deviance of tasks with V = Z Sigma Z' + sigma2 I, with the fixed
// effects profiled out.
#ifndef METARIDGE_ESTIMATORS_LIKELIHOOD_LIKELIHOOD_H
#define METARIDGE_ESTIMATORS_LIKELIHOOD_LIKELIHOOD_H

#include <vector>

#include "estimators/options.h"
#include "model/model_spec.h"
#include "passes/task_handles.h"

namespace metaridge {

// The generalized least-squares estimate.
struct FixedEffectsFit {
  Vector coefficients;                 // q
  Matrix covariance;                   // q x q
  double log_information = 0;          // log det(X' V^-1 X)
  double residual_sum_of_squares = 0;  // r' V^-1 r
  // The next two are set with REML's gradient. The first is in Sigma.
  Matrix log_information_gradient = {};
  Matrix design_covariance = {};  // `covariance` in the design's d columns
};

// X is the design times the d x q `fixed_basis`. `gram` is that of the whitened
// [design y].
FixedEffectsFit fit_fixed_effects(const Matrix& gram,
                                  const Matrix& fixed_basis);

enum class Criterion { ml, reml };

struct Deviance {
  double value = 0;
  FixedEffectsFit fixed_effects;
  WhitenedTasks whitened;
  Matrices gradients;            // per part, in its Sigma
  double residual_gradient = 0;  // in sigma2
};

struct ResidualVarianceRange {
  double start;
  double floor;  // keeps V invertible when the responses have no noise
  bool is_known;
};

class Likelihood {
 public:
  // Reads the residual variance and its floor from `options`.
  Likelihood(ReducedTasks& tasks, Matrix fixed_basis, Criterion criterion,
             const EstimatorOptions& options = {});

  const TaskStatistics& get_statistics() const {
    return tasks_.get_statistics();
  }
  const TaskSet& get_tasks() const { return tasks_; }
  const Matrix& get_fixed_basis() const { return fixed_basis_; }
  const ResidualVarianceRange& get_residual_range() const {
    return residual_range_;
  }
  // A first estimate of the variance of Z b.
  double get_signal_variance() const { return signal_variance_; }
  // A variance between tasks so large that no task is shrunk.
  double get_diffuse_variance() const;
  // Is this estimate held by a floor that the data could not inform?
  bool is_at_floor(double residual_variance) const;

  // The parts must cover the tasks once.
  Deviance compute_deviance(const std::vector<FoldCovariance>& parts,
                            double residual_variance, Derivatives derivatives);
  Deviance compute_deviance(const VarianceParameters& parameters,
                            Derivatives derivatives) {
    return compute_deviance({{{}, parameters.covariance}},
                            parameters.residual_variance, derivatives);
  }
  // In Sigma, for `whitened` tasks whose sum of Z' V^-1 Z is `gram`. Sets the
  // `log_information_gradient` of those tasks.
  Matrix compute_gradient(const TaskSet& whitened, const Matrix& gram,
                          FixedEffectsFit& fixed_effects) const;
  // Under the diffuse variance, so from contrasts within tasks where there are
  // any.
  FixedEffectsFit fit_within_tasks();

 private:
  ReducedTasks& tasks_;
  Matrix fixed_basis_;
  Criterion criterion_;
  ResidualVarianceRange residual_range_;
  double signal_variance_;
  bool has_within_task_residuals_;
};

// The variance that is left once each task has its own coefficients.
struct WithinTaskVariance {
  double variance = 0;
  double degrees_of_freedom = 0;
};

WithinTaskVariance estimate_within_task_variance(
    const TaskStatistics& statistics);

}  // namespace metaridge

#endif
