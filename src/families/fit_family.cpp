#include "families/fit_family.h"

#include <utility>

#include "estimators/fit_model.h"
#include "estimators/folds.h"
#include "families/distribution.h"
#include "families/family_stacker.h"
#include "runtime/error.h"

namespace metaridge {
namespace {

Standardisation standardise_design(TaskAggregator& aggregator,
                                   const ModelSpec& spec,
                                   const FamilyOptions& options) {
  Standardisation columns =
      standardise_columns(aggregator, spec, options.get_column_scaling());
  keep_response_units(columns.transform);
  return columns;
}

// There the optimum has a low rank, and scoring takes hundreds of iterations.
bool has_wide_short_rows(const TaskLikelihood& likelihood) {
  constexpr double kMaxNarrowColumns = 32;
  const auto p = static_cast<double>(likelihood.columns.transform.random_count);
  return p > kMaxNarrowColumns &&
         likelihood.totals.row_count < p * likelihood.totals.task_count;
}

MarginalFit optimise_from(TaskLikelihood& likelihood,
                          const FamilyParameters& start) {
  const SolverOptions& options = likelihood.options.estimator.solver;
  CovarianceModel model(likelihood);
  if (likelihood.columns.term_mask.minCoeff() == 0)
    return minimise_deviance(model, start, options);
  return minimise_over_cone(
      model, model.get_variance_model(), start, options,
      has_wide_short_rows(likelihood) ? &likelihood : nullptr);
}

// Where the random effects separate most tasks' binary rows, the Laplace
// deviance has several optima, so others are tried from wider starts.
MarginalFit maximise_likelihood(TaskLikelihood& likelihood) {
  constexpr double kMinImprovement = 1e-3;
  MarginalFit best = optimise_from(likelihood, likelihood.compute_start());
  const FamilyParameters first = best.parameters;
  const Index p = first.variances.rows();
  const double variance =
      compute_inner_product(first.variances, likelihood.columns.second_moments);
  if (p == 1 ||
      (has_wide_short_rows(likelihood) && !best.convergence.is_converged) ||
      likelihood.options.approximation != Approximation::laplace ||
      !likelihood.separates_rows(first.variances))
    return best;
  const Matrix isotropic =
      Matrix::Identity(p, p) * (variance / static_cast<double>(p));
  for (const double scale : {0.1, 1.0, 10.0}) {
    for (const Matrix& shape :
         {isotropic, Matrix(first.variances + isotropic / 10)}) {
      MarginalFit trial =
          optimise_from(likelihood, {scale * shape, first.coefficients});
      if (trial.convergence.is_converged &&
          trial.deviance.value < best.deviance.value - kMinImprovement)
        best = std::move(trial);
    }
  }
  return best;
}

MarginalFit fit_pooled_model(TaskLikelihood& likelihood) {
  CovarianceModel model(likelihood);
  FamilyParameters start = likelihood.compute_start();
  start.variances.setZero();
  return minimise_deviance(model, start,
                           choose_default_options(model.get_task_count()),
                           Variances::fixed);
}

}  // namespace

CoefficientCovariance::CoefficientCovariance(const MarginalFit& fit,
                                             const Matrix& raw_basis,
                                             int intercept)
    : covariance(2 * invert_information(fit.deviance.coefficient_information)),
      bounded_covariance(covariance) {
  // A single event gives a standardised coefficient a variance of about 1, and
  // the ridge alone one of about 1e5. Widely varying tasks add to the first.
  constexpr double kMinUnboundedVariance = 1e3;
  constexpr double kMaxVariancePerTaskVariance = 100;
  const double max_variance =
      kMinUnboundedVariance +
      kMaxVariancePerTaskVariance * fit.parameters.variances.trace();
  constexpr double kMinRelativeContribution = 0.3;
  if (covariance.size() == 0 || covariance.trace() < max_variance) return;
  const Eigendecomposition parts = compute_eigendecomposition(covariance);
  const Vector is_unbounded =
      (parts.values.array() > max_variance).cast<double>();
  if (is_unbounded.sum() == 0) return;
  bounded_covariance = parts.compose_matrix(
      parts.values - parts.values.cwiseProduct(is_unbounded));
  const Vector direction = compute_product(parts.compose_matrix(is_unbounded),
                                           fit.parameters.coefficients);
  Vector contributions = compute_product(raw_basis, direction)
                             .cwiseAbs()
                             .cwiseQuotient(raw_basis.rowwise().norm().cwiseMax(
                                 kEpsilon * kEpsilon));
  if (intercept >= 0 && contributions.size() > 1) contributions[intercept] = 0;
  for (Index j = 0; j < contributions.size(); ++j) {
    if (contributions[j] > kMinRelativeContribution * contributions.maxCoeff())
      separating_columns.push_back(static_cast<int>(j));
  }
}

Record fit_family(TaskAggregator& aggregator, const ModelSpec& spec,
                  const FamilyOptions& options) {
  Standardisation columns = standardise_design(aggregator, spec, options);
  TaskLikelihood likelihood(aggregator, columns, options);
  const ResponseTotals& totals = likelihood.totals;
  const auto q = static_cast<double>(columns.fixed_basis.cols());
  if (totals.row_count < q)
    throw EstimationError("few_rows", {totals.row_count, q});
  StackedFamilyFit stacked;
  if (options.is_pooled) {
    stacked.fit = fit_pooled_model(likelihood);
  } else if (options.is_default()) {
    if (options.estimator.has_content_folds)
      assign_folds_by_content(aggregator, columns.transform,
                              options.estimator.fold_count);
    stacked = stack_family_candidates(likelihood);
  } else {
    stacked.fit = maximise_likelihood(likelihood);
  }
  MarginalFit& fit = stacked.fit;
  const Matrix& covariance = fit.parameters.variances;
  // The solver's last pass may have been at a point that it rejected.
  fit.deviance =
      likelihood.compute_deviance({{{}, covariance}}, fit.parameters);

  const Index column_count = options.design_column_count;
  columns.transform.map = columns.transform.map.topRows(column_count).eval();
  for (NullDirection& direction : columns.null_directions)
    direction.coefficients.conservativeResize(column_count);
  const Matrix& map = columns.transform.map;
  const Matrix raw_basis = columns.raw_fixed_basis.topRows(column_count);
  const CoefficientCovariance uncertainty(fit, raw_basis, spec.intercept);
  const bool has_single_trials = is_binomial(options.kind) &&
                                 totals.row_count == totals.task_count &&
                                 totals.weight_sum == totals.task_count;
  Record out = {
      {"standardised_model",
       Record{{"transform", map},
              {"scale", 1.0},
              {"covariance_factor", compute_psd_factor(covariance)},
              {"residual_variance", 1.0},
              {"mean", to_std_vector(compute_product(
                           columns.fixed_basis, fit.parameters.coefficients))},
              {"mean_covariance",
               compute_sandwich(columns.fixed_basis,
                                uncertainty.bounded_covariance)},
              {"second_moments", columns.second_moments}}},
      {"sigma", compute_sandwich(map.leftCols(covariance.rows()), covariance)},
      {"coefficients",
       to_std_vector(compute_product(raw_basis, fit.parameters.coefficients))},
      {"covariance", compute_sandwich(raw_basis, uncertainty.covariance)},
      {"rank",
       compute_covariance_rank(
           covariance, likelihood.get_random_gram(0) / totals.task_count)},
      {"unidentified", std::string(has_single_trials ? "single_trials" : "")},
      {"stacked_proportions", to_std_vector(stacked.variance_proportions)}};
  append_fit_record(out, fit, likelihood.get_sums(), totals.row_count, columns,
                    uncertainty);
  return out;
}

void append_fit_record(Record& out, const MarginalFit& fit,
                       const FamilyDeviancePass::Result& sums, double row_count,
                       const Standardisation& columns,
                       const CoefficientCovariance& uncertainty) {
  const auto q = static_cast<double>(fit.parameters.coefficients.size());
  const Record entries = {
      {"sigma2", 1.0},
      {"deviance", fit.deviance.value},
      {"gap", fit.convergence.gap},
      {"converged", fit.convergence.is_converged},
      {"trace", tabulate_trace(fit.convergence.trace)},
      {"dispersion", fit.parameters.dispersion},
      {"separating_columns", uncertainty.separating_columns},
      {"pearson_statistic", sums.pearson_statistic},
      {"residual_df", row_count - sums.leverage_sum - q}};
  for (const Record& part : {entries, record_null_space(columns)})
    out.insert(out.end(), part.begin(), part.end());
}

Record evaluate_family(TaskAggregator& aggregator, const ModelSpec& spec,
                       const FamilyOptions& options,
                       const FamilyParameters& parameters) {
  const Standardisation columns = standardise_design(aggregator, spec, options);
  check_parameter_shapes(parameters, columns.transform.random_count,
                         columns.fixed_basis.cols());
  TaskLikelihood likelihood(aggregator, columns, options);
  return record_deviance(
      CovarianceModel(likelihood).compute_deviance(parameters));
}

void check_parameter_shapes(const FamilyParameters& parameters, Index p,
                            Index q) {
  if (parameters.variances.rows() != p || parameters.variances.cols() != p ||
      parameters.coefficients.size() != q)
    throw std::invalid_argument("`parameters` has the wrong shape.");
}

Record record_deviance(const MarginalDeviance& deviance) {
  return {{"value", deviance.value},
          {"variances", deviance.gradient.variances},
          {"coefficients", to_std_vector(deviance.gradient.coefficients)},
          {"dispersion", deviance.gradient.dispersion}};
}

}  // namespace metaridge
