// The methods "moment" and "correlation": the paper's estimators, on the
// residuals from a first estimate of the mean.
#include <algorithm>
#include <cmath>

#include "estimators/estimator.h"
#include "estimators/likelihood/variance_components.h"
#include "estimators/moment/cross_validation.h"

namespace metaridge {
namespace {

// Coefficients of the caller's columns, from a random intercept and one
// variance for all slopes.
Vector estimate_offset(Likelihood& likelihood,
                       const EstimationProblem& problem) {
  const Standardisation& columns = problem.columns;
  Vector offset = columns.transform.map.rightCols(1);
  if (columns.fixed_basis.cols() == 0) return offset;
  const ComponentsFit fit =
      fit_components(likelihood, make_intercept_and_slope_bases(columns),
                     problem.options.hessian);
  return offset + columns.transform.scale *
                      compute_product(columns.raw_fixed_basis,
                                      fit.fixed_effects.coefficients);
}

// Z alone, with the residuals from `offset` as the response. In raw units,
// lambda means what it does in the paper; the model then has a single group of
// columns.
ColumnTransform make_residual_transform(const EstimationProblem& problem,
                                        const Vector& offset) {
  ColumnTransform out = problem.columns.transform;
  if (problem.options.uses_raw_units) {
    const ColumnIndices& indices =
        problem.spec.random_terms[0].groups[0].columns;
    const auto p = static_cast<Index>(indices.size());
    out = {Matrix::Zero(out.map.rows(), p), 1, p};
    for (Index j = 0; j < p; ++j) out.map(indices[j], j) = 1;
  }
  out.map.conservativeResize(Eigen::NoChange, out.random_count + 1);
  out.map.rightCols(1) = offset;
  return out;
}

class MomentEstimator : public Estimator {
 public:
  explicit MomentEstimator(MomentMethod method) : method_(method) {}

  Estimate estimate_variances(EstimationProblem& problem) const override {
    const ColumnTransform& standard = problem.columns.transform;
    Likelihood likelihood(problem.tasks, problem.columns.fixed_basis,
                          Criterion::reml, problem.options);
    const ColumnTransform transform =
        make_residual_transform(problem, estimate_offset(likelihood, problem));
    const Matrix random_map = transform.map.leftCols(transform.random_count);
    const double variance_ratio = std::pow(standard.scale / transform.scale, 2);
    EstimatorOptions options = problem.options;
    if (options.residual_variance) *options.residual_variance *= variance_ratio;
    ReducedTasks residuals(problem.aggregator, transform,
                           ReductionSlot::auxiliary);
    const TunedMomentFit tuned = fit_moments(residuals, method_, options);

    const MomentFit& fit = tuned.fit;
    const Matrix covariance =
        fit.omega / static_cast<double>(transform.random_count);
    Estimate out;
    out.parameters = {
        options.uses_raw_units
            ? compute_sandwich(
                  compute_product(problem.columns.cross_moments, random_map) /
                      standard.scale,
                  covariance)
            : covariance,
        std::max(fit.sigma2 / variance_ratio,
                 likelihood.get_residual_range().floor)};
    out.convergence = {fit.gap, fit.converged, fit.trace};
    out.raw_covariance =
        std::pow(transform.scale, 2) * compute_sandwich(random_map, covariance);
    out.details = {{"tuning", record_moment_fit(tuned)}};
    return out;
  }

 private:
  MomentMethod method_;
};

const EstimatorRegistration kMoment(
    "moment", std::make_unique<MomentEstimator>(MomentMethod::moment));
const EstimatorRegistration kCorrelation(
    "correlation",
    std::make_unique<MomentEstimator>(MomentMethod::correlation));

}  // namespace

}  // namespace metaridge
