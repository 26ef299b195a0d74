// The methods "reml" and "ml".
#include <utility>

#include "estimators/likelihood/unstructured.h"

namespace metaridge {
namespace {

class LikelihoodEstimator : public Estimator {
 public:
  explicit LikelihoodEstimator(Criterion criterion) : criterion_(criterion) {}

  Estimate estimate_variances(EstimationProblem& problem) const override {
    Likelihood likelihood(problem.tasks, problem.columns.fixed_basis,
                          criterion_, problem.options);
    CovarianceFit fit =
        fit_covariance(likelihood, problem.columns.term_mask, problem.options);
    Estimate out = {std::move(fit.parameters), std::move(fit.convergence)};
    out.is_restricted = criterion_ == Criterion::reml;
    out.traces_deviance = true;
    out.is_at_variance_floor =
        likelihood.is_at_floor(out.parameters.residual_variance);
    return out;
  }

 private:
  Criterion criterion_;
};

const EstimatorRegistration kReml(
    "reml", std::make_unique<LikelihoodEstimator>(Criterion::reml));
const EstimatorRegistration kMl(
    "ml", std::make_unique<LikelihoodEstimator>(Criterion::ml));

}  // namespace

}  // namespace metaridge
