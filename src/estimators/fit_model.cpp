#include "estimators/fit_model.h"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "estimators/folds.h"
#include "estimators/identifiability.h"
#include "estimators/inference/mean_inference.h"
#include "estimators/likelihood/likelihood.h"
#include "runtime/error.h"

namespace metaridge {
namespace {

// Sums of squares lose the residual variance where the pooled fit, which is the
// offset, is far from the fit within tasks. The offset then moves to the
// latter.
ReducedTasks reduce_without_cancellation(TaskAggregator& aggregator,
                                         Standardisation& columns) {
  constexpr double kMaxCancellation = 1e6;
  constexpr int kMaxRounds = 2;
  ColumnTransform& transform = columns.transform;
  for (int round = 0;; ++round) {
    ReducedTasks tasks(aggregator, transform);
    const Matrix& gram = tasks.get_statistics().within_task_gram;
    const Index last = gram.rows() - 1;
    const auto [variance, df] =
        estimate_within_task_variance(tasks.get_statistics());
    if (round == kMaxRounds || last == 0 || df == 0 ||
        gram(last, last) <= kMaxCancellation * variance * df)
      return tasks;
    const FixedEffectsFit fit =
        Likelihood(tasks, columns.fixed_basis, Criterion::ml)
            .fit_within_tasks();
    transform.map.rightCols(1) +=
        transform.scale *
        compute_product(columns.raw_fixed_basis, fit.coefficients);
  }
}

// Tasks without residual degrees of freedom do not show sigma2 before the fit,
// so its floor may hide it. A lower floor is then tried, and kept if the
// optimum lies above it. Without noise the likelihood is unbounded, and may
// overflow.
Estimate estimate_below_floor(const Estimator& estimator,
                              EstimationProblem problem) {
  constexpr double kMinRatioToFloor = 10;
  constexpr double kMinGain = 0.01;
  Estimate first = estimator.estimate_variances(problem);
  if (!first.is_at_variance_floor || !first.convergence.is_converged)
    return first;
  // The optimum may also be sigma2 = 0 itself, which the floor hardly changes.
  Likelihood likelihood(problem.tasks, problem.columns.fixed_basis,
                        Criterion::ml);
  const VarianceParameters lower = {first.parameters.covariance,
                                    first.parameters.residual_variance / 2};
  if (likelihood.compute_deviance(first.parameters, Derivatives::none).value -
          likelihood.compute_deviance(lower, Derivatives::none).value <
      kMinGain)
    return first;
  problem.options.relative_variance_floor *= kRelativeVarianceFloor;
  try {
    Estimate second = estimator.estimate_variances(problem);
    const double floor =
        kRelativeVarianceFloor * first.parameters.residual_variance;
    return second.parameters.residual_variance > kMinRatioToFloor * floor
               ? second
               : first;
  } catch (const std::overflow_error&) {
    return first;
  }
}

// The covariance of the fixed effects is homogeneous in Sigma and sigma2, so it
// is the sum of its derivatives in their logarithms. Returns that of Sigma.
Matrix compute_between_task_part(ReducedTasks& tasks, const Matrix& fixed_basis,
                                 const VarianceParameters& parameters,
                                 const Matrix& covariance) {
  // The part only sets degrees of freedom, so a coarse difference serves.
  constexpr double kStep = 0.01;
  const WhitenedTasks whitened =
      tasks.whiten_rows({{{}, (1 + kStep) * parameters.covariance}},
                        parameters.residual_variance, Derivatives::none);
  return (fit_fixed_effects(whitened.get_sums().gram, fixed_basis).covariance -
          covariance) /
         kStep;
}

}  // namespace

Record record_task_scales(const TaskScales& scales) {
  return {{"ratios", to_std_vector(scales.ratios)},
          {"log_probabilities", to_std_vector(scales.log_probabilities)},
          {"noise_scales", to_std_vector(scales.noise_scales)},
          {"degrees_of_freedom", scales.degrees_of_freedom},
          {"mixture_weight", scales.mixture_weight},
          {"reference_ratio", scales.reference_ratio}};
}

int compute_covariance_rank(const Matrix& covariance, const Matrix& mean_gram) {
  constexpr double kMinVarianceFraction = 1e-7;
  const Matrix factor = compute_psd_factor(mean_gram);
  return static_cast<int>(
      (compute_eigenvalues(compute_transposed_sandwich(factor, covariance))
           .array() > kMinVarianceFraction)
          .count());
}

Record record_null_space(const Standardisation& columns) {
  Matrix null_space(columns.transform.map.rows(),
                    columns.null_directions.size());
  std::vector<double> tolerances;
  ColumnIndices indices;
  for (const NullDirection& direction : columns.null_directions) {
    null_space.col(static_cast<Index>(indices.size())) = direction.coefficients;
    tolerances.push_back(direction.tolerance);
    indices.push_back(direction.column);
  }
  return {{"null_space", null_space},
          {"null_tolerance", tolerances},
          {"null_columns", indices},
          {"aliased", columns.aliased_columns}};
}

Record fit_model(TaskAggregator& aggregator, const ModelSpec& spec,
                 const Estimator& estimator, const EstimatorOptions& options) {
  Standardisation columns =
      standardise_columns(aggregator, spec, estimator.get_column_scaling());
  if (options.has_content_folds)
    assign_folds_by_content(aggregator, columns.transform, options.fold_count);
  ReducedTasks tasks = reduce_without_cancellation(aggregator, columns);
  const ColumnTransform& transform = columns.transform;
  const double unit = transform.scale * transform.scale;
  const double row_count = tasks.get_statistics().row_count;
  const auto q = static_cast<double>(columns.fixed_basis.cols());
  if (row_count <= q) throw EstimationError("few_rows", {row_count, q});
  EstimationProblem problem = {aggregator, tasks, spec, columns, options};
  if (options.residual_variance) *problem.options.residual_variance /= unit;

  const std::string unidentified = diagnose_identifiability(problem);
  Estimate estimate = estimate_below_floor(estimator, problem);
  const VarianceParameters& parameters = estimate.parameters;
  const Deviance deviance =
      Likelihood(tasks, columns.fixed_basis,
                 estimate.is_restricted ? Criterion::reml : Criterion::ml)
          .compute_deviance(parameters, Derivatives::none);
  const FixedEffectsFit& fixed = deviance.fixed_effects;
  const Record mean_record =
      record_mean_model(problem, parameters, deviance.whitened);
  const double change_of_units =
      row_count * std::log(unit) +
      (estimate.is_restricted
           ? columns.fixed_log_determinant - q * std::log(unit)
           : 0);
  if (estimate.traces_deviance) {
    for (TraceRow& row : estimate.convergence.trace)
      row.objective += change_of_units;
  }
  if (estimate.raw_covariance.size() == 0) {
    estimate.raw_covariance =
        unit * compute_sandwich(transform.map.leftCols(transform.random_count),
                                parameters.covariance);
  }

  // Rounding can leave a zero variance just below zero.
  estimate.raw_covariance.diagonal() =
      estimate.raw_covariance.diagonal().cwiseMax(0);

  // Predictions are made in the standardised columns, where nothing cancels.
  Record standardised_model = {
      {"transform", transform.map},
      {"scale", transform.scale},
      {"covariance_factor", compute_psd_factor(parameters.covariance)},
      {"residual_variance", parameters.residual_variance},
      {"mean",
       to_std_vector(compute_product(columns.fixed_basis, fixed.coefficients))},
      {"mean_covariance",
       compute_sandwich(columns.fixed_basis, fixed.covariance)},
      {"second_moments", columns.second_moments}};
  // With many tasks, the degrees of freedom of an interval do not matter.
  constexpr double kMaxTasksForSplit = 200;
  if (tasks.get_statistics().task_count <= kMaxTasksForSplit) {
    standardised_model.push_back(
        {"between_mean_covariance",
         compute_sandwich(
             columns.fixed_basis,
             compute_between_task_part(tasks, columns.fixed_basis, parameters,
                                       fixed.covariance))});
  }
  if (estimate.scales.is_active())
    standardised_model.push_back(
        {"task_scales", record_task_scales(estimate.scales)});
  Record out = {
      {"standardised_model", std::move(standardised_model)},
      {"sigma", std::move(estimate.raw_covariance)},
      {"sigma2",
       options.residual_variance.value_or(unit * parameters.residual_variance)},
      {"coefficients",
       to_std_vector(transform.map.rightCols(1) +
                     transform.scale * compute_product(columns.raw_fixed_basis,
                                                       fixed.coefficients))},
      {"covariance", Matrix(unit * compute_sandwich(columns.raw_fixed_basis,
                                                    fixed.covariance))},
      {"deviance", deviance.value + change_of_units},
      {"rank",
       compute_covariance_rank(parameters.covariance,
                               deviance.whitened.get_random_gram() /
                                   deviance.whitened.get_sums().task_count)},
      {"unidentified", unidentified},
      {"gap", estimate.convergence.gap},
      {"converged", estimate.convergence.is_converged},
      {"trace", tabulate_trace(estimate.convergence.trace)}};
  for (const Record& part :
       {mean_record, record_null_space(columns), estimate.details})
    out.insert(out.end(), part.begin(), part.end());
  return out;
}

}  // namespace metaridge
