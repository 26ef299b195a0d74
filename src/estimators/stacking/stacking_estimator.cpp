// The method "auto": a stacked estimate of Sigma, and scales for each task.
#include <optional>
#include <utility>

#include "estimators/stacking/held_out.h"
#include "estimators/stacking/scale_estimation.h"

namespace metaridge {
namespace {

// Below this ratio of fixed effects to rows, the bias of ML is not worth REML's
// extra pass.
Criterion choose_criterion(const EstimationProblem& problem) {
  constexpr double kMaxBias = 0.02;
  return static_cast<double>(problem.columns.fixed_basis.cols()) >
                 kMaxBias * problem.tasks.get_statistics().reduced_row_count
             ? Criterion::reml
             : Criterion::ml;
}

TaskPrior make_task_prior(const VarianceParameters& parameters,
                          const FixedEffectsFit& fixed_effects,
                          const Standardisation& columns) {
  return {compute_psd_factor(parameters.covariance),
          parameters.residual_variance,
          compute_product(columns.fixed_basis, fixed_effects.coefficients)};
}

// Noisy tasks would dominate the estimate of Sigma, so each is weighted by its
// expected precision.
StackedFit stack_weighted_tasks(EstimationProblem& problem) {
  ReducedTasks tasks(problem.aggregator, problem.columns.transform,
                     ReductionSlot::auxiliary, TaskWeighting::stored);
  Likelihood likelihood(tasks, problem.columns.fixed_basis,
                        choose_criterion(problem), problem.options);
  return stack_candidates(
      tasks, likelihood,
      fit_diagonal_model(likelihood, problem.columns, problem.options.hessian),
      problem.columns, problem.options);
}

class StackingEstimator : public Estimator {
 public:
  ColumnScaling get_column_scaling() const override {
    return ColumnScaling::robust;
  }

  Estimate estimate_variances(EstimationProblem& problem) const override {
    const Standardisation& columns = problem.columns;
    Likelihood likelihood(problem.tasks, columns.fixed_basis,
                          choose_criterion(problem), problem.options);
    const DiagonalFit diagonal =
        fit_diagonal_model(likelihood, columns, problem.options.hessian);
    report_progress(0.2);
    ScalesFit scales;
    if (!problem.options.residual_variance &&
        diagonal.parameters.residual_variance > kMinResidualVarianceForScales) {
      scales = fit_task_scales(
          problem.tasks, make_task_prior(diagonal.parameters,
                                         diagonal.fixed_effects, columns));
    }
    const bool is_weighted =
        scales.scales.is_active() && weigh_tasks(problem.tasks, scales.scales);
    StackedFit fit = is_weighted
                         ? stack_weighted_tasks(problem)
                         : stack_candidates(problem.tasks, likelihood, diagonal,
                                            columns, problem.options);
    if (scales.scales.is_active()) {
      const FixedEffectsFit mean =
          likelihood.compute_deviance(fit.parameters, Derivatives::none)
              .fixed_effects;
      scales = fit_task_scales(problem.tasks,
                               make_task_prior(fit.parameters, mean, columns),
                               scales.parameters);
      // The variances become averages over tasks.
      fit.parameters = {scales.covariance_scale * fit.parameters.covariance,
                        scales.noise_scale * fit.parameters.residual_variance};
      for (FoldCovariance& fold : fit.fold_covariances)
        fold.covariance *= scales.covariance_scale;
    }
    report_progress(0.8);
    Estimate out = {fit.parameters, fit.convergence};
    out.scales = normalise_scales(scales);
    out.is_at_variance_floor =
        likelihood.is_at_floor(fit.parameters.residual_variance);
    const HeldOutErrors errors = compute_held_out_errors(
        problem, likelihood, diagonal.common, fit, out.scales);
    out.scales.mixture_weight = errors.mixture_weight;
    out.details = {
        {"variance_proportions", to_std_vector(fit.variance_proportions)},
        {"squared_errors", to_std_vector(errors.squared_errors)},
        {"error_products", errors.error_products}};
    return out;
  }
};

const EstimatorRegistration kStacking("auto",
                                      std::make_unique<StackingEstimator>());

}  // namespace

}  // namespace metaridge
