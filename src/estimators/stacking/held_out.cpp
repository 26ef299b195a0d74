#include "estimators/stacking/held_out.h"

#include <algorithm>

namespace metaridge {
namespace {

constexpr Index kModelCount = 4;

// For each fold, the prior whose mean is estimated from the other folds.
std::vector<TaskPrior> build_fold_priors(
    EstimationProblem& problem, const std::vector<FoldCovariance>& parts,
    double residual_variance, const TaskScales& scales = {}) {
  const Matrix& basis = problem.columns.fixed_basis;
  const std::vector<FixedEffectsFit> means =
      fit_training_means(problem.tasks.whiten_rows(parts, residual_variance),
                         problem.options.fold_count, basis);
  std::vector<TaskPrior> priors;
  priors.reserve(parts.size());
  for (std::size_t k = 0; k < parts.size(); ++k) {
    priors.push_back({compute_psd_factor(parts[k].covariance),
                      residual_variance,
                      compute_product(basis, means[k].coefficients), scales});
  }
  return priors;
}

// For the model whose Sigma is a multiple of `basis`.
std::vector<TaskPrior> fit_baseline_priors(EstimationProblem& problem,
                                           Likelihood& likelihood,
                                           const Matrix& basis,
                                           const ComponentsFit& common) {
  // With only an intercept, or only slopes, it is the common fit.
  const Vector& intercept = problem.columns.intercept_mask;
  ComponentsFit fit = {Vector::Constant(1, common.weights.sum()),
                       common.residual_variance};
  if (intercept.maxCoeff() > intercept.minCoeff() && !basis.isZero(0))
    fit = fit_components(likelihood, {basis}, problem.options.hessian);
  std::vector<FoldCovariance> parts;
  parts.reserve(problem.options.fold_count);
  for (int k = 0; k < problem.options.fold_count; ++k)
    parts.push_back({{k}, fit.weights[0] * basis});
  return build_fold_priors(problem, parts, fit.residual_variance);
}

// The combination of the pass's entries that is the squared error at a weight.
Vector make_blend_coefficients(double weight, Index size) {
  Vector out = Vector::Zero(size);
  out[0] = (1 - weight) * (1 - weight);
  out.tail(2) << weight * weight, 2 * weight * (1 - weight);
  return out;
}

}  // namespace

double estimate_mixture_weight(const LeaveOneOutPass::Result& sums) {
  // These errors use nearly all of a task's rows, which determine its ratio
  // better
  // than the few rows of a new task do. Calibrated with bench/default.R.
  constexpr double kMaxWeight = 0.7;
  constexpr double kPriorMean = 0.5;
  constexpr double kPriorVariance = 1.0 / 12;
  const Index size = sums.squared_errors.size();
  const Vector curvature = 2 * (make_blend_coefficients(0, size) +
                                make_blend_coefficients(1, size)) -
                           4 * make_blend_coefficients(0.5, size);
  // Minus half of the derivative at the prior mean.
  const Vector score =
      (make_blend_coefficients(0, size) - make_blend_coefficients(1, size)) / 2;
  const double information = curvature.dot(sums.squared_errors);
  if (!(information > 0)) return kPriorMean;
  const double step = score.dot(sums.squared_errors) / information;
  const Vector residual = score - step * curvature;
  const double variance =
      compute_inner_product(residual,
                            compute_product(sums.error_products, residual)) /
      (information * information);
  return std::clamp(kPriorMean + step * kPriorVariance /
                                     (kPriorVariance + std::max(variance, 0.0)),
                    0.0, kMaxWeight);
}

HeldOutErrors compute_held_out_errors(EstimationProblem& problem,
                                      Likelihood& likelihood,
                                      const ComponentsFit& common,
                                      const StackedFit& fit,
                                      const TaskScales& scales) {
  const Matrices bases = make_intercept_and_slope_bases(problem.columns);
  const std::vector<std::vector<TaskPrior>> models = {
      build_fold_priors(problem, fit.fold_covariances,
                        fit.parameters.residual_variance, scales),
      fit_baseline_priors(problem, likelihood, 0 * bases[0], common),
      fit_baseline_priors(problem, likelihood, bases[0], common),
      fit_baseline_priors(problem, likelihood, bases[0] + bases[1], common)};
  LeaveOneOutPass::Result sums = {
      Vector::Zero(kModelCount + 2),
      Matrix::Zero(kModelCount + 2, kModelCount + 2)};
  for (int k = 0; k < problem.options.fold_count; ++k) {
    add_value(sums,
              problem.tasks.select_tasks({k}).run_pass(LeaveOneOutPass{
                  {models[0][k], models[1][k], models[2][k], models[3][k]}}));
  }
  const double weight = scales.is_active() ? estimate_mixture_weight(sums) : 0;
  Matrix combination = Matrix::Identity(kModelCount, kModelCount + 2);
  combination.row(0) = make_blend_coefficients(weight, kModelCount + 2);
  return {compute_product(combination, sums.squared_errors),
          compute_sandwich(combination, sums.error_products), weight};
}

}  // namespace metaridge
