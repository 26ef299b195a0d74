#include "estimators/moment/residual_variance.h"

#include <algorithm>

#include "estimators/likelihood/variance_components.h"
#include "estimators/task_operator.h"
#include "passes/gram.h"

namespace metaridge {
namespace {

Likelihood make_zero_mean_likelihood(ReducedTasks& tasks) {
  return {tasks, Matrix(tasks.get_statistics().column_count, 0), Criterion::ml};
}

}  // namespace

VarianceParameters fit_isotropic_model(ReducedTasks& tasks,
                                       HessianChoice choice) {
  const GramPass::Result sums = tasks.run_pass(GramPass());
  const Matrix basis =
      compute_unit_scale(sums.gram / sums.row_count).cwiseAbs2().asDiagonal();
  Likelihood likelihood = make_zero_mean_likelihood(tasks);
  const ComponentsFit fit = fit_components(likelihood, {basis}, choice);
  return {fit.weights[0] * basis, fit.residual_variance};
}

double estimate_residual_variance(ReducedTasks& tasks,
                                  const EstimatorOptions& options) {
  constexpr double kMinDegreesOfFreedom = 10;
  // With less of its information left by Omega, the step is not taken.
  constexpr double kMinProfiledFraction = 1e-3;
  if (options.residual_variance) return *options.residual_variance;
  const WithinTaskVariance within =
      estimate_within_task_variance(tasks.get_statistics());
  if (within.degrees_of_freedom >= kMinDegreesOfFreedom ||
      tasks.get_statistics().sum_of_squares == 0)
    return within.variance;

  const VarianceParameters start = fit_isotropic_model(tasks, options.hessian);
  const Deviance deviance = make_zero_mean_likelihood(tasks).compute_deviance(
      start, Derivatives::information);
  const Index p = start.covariance.rows();
  const ResidualProjection projection = project_residual_variance(
      deviance.whitened, Matrix::Ones(p, p), options.hessian);
  if (projection.information <
      kMinProfiledFraction * deviance.whitened.get_sums().residual_information)
    return start.residual_variance;
  const double gradient =
      deviance.residual_gradient -
      compute_inner_product(projection.covariance, deviance.gradients[0]);
  return std::max(start.residual_variance - gradient / projection.information,
                  0.0);
}

}  // namespace metaridge
