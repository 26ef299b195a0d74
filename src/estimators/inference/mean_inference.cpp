#include "estimators/inference/mean_inference.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "estimators/inference/satterthwaite.h"
#include "linalg/eigensolver.h"
#include "passes/cluster_robust.h"

namespace metaridge {
namespace {

// The most entries that a sum over tasks may have: 128 MB.
constexpr Index kMaxInferenceEntries = Index{1} << 24;

// Whitened tasks and their mean, with the contrasts in its coordinates.
struct InferenceProblem {
  WhitenedTasks tasks;
  WhitenedMean mean;
  double residual_sum_of_squares;
  Matrix coefficient_map;  // D x q
  Matrix contrasts;        // q x k; each column has unit length, or is zero
};

// Each task keeps the rows that its first `column_count` columns span.
InferenceProblem prepare_inference(TaskAggregator& aggregator,
                                   const FittedModel& model, Index column_count,
                                   const Matrix& contrasts,
                                   const WhitenedTasks* whitened) {
  const Index p = model.transform.random_count;
  InferenceProblem out;
  if (whitened != nullptr && column_count == p) {
    out.tasks = *whitened;
  } else {
    Matrix covariance = Matrix::Zero(column_count, column_count);
    covariance.topLeftCorner(p, p) = model.parameters.covariance;
    out.tasks =
        ReducedTasks(aggregator,
                     {model.transform.map, model.transform.scale, column_count},
                     ReductionSlot::auxiliary)
            .whiten_rows({{{}, covariance}},
                         model.parameters.residual_variance);
  }
  const FixedEffectsFit fit =
      fit_fixed_effects(out.tasks.get_sums().gram, model.fixed_basis);
  const Matrix factor = compute_psd_factor(fit.covariance);
  out.mean = {compute_product(model.fixed_basis, factor),
              compute_product(model.fixed_basis, fit.coefficients)};
  out.residual_sum_of_squares = fit.residual_sum_of_squares;
  out.coefficient_map = compute_product(model.coefficient_map, factor);
  out.contrasts = compute_product(contrasts, out.coefficient_map).transpose();
  for (Index j = 0; j < out.contrasts.cols(); ++j)
    out.contrasts.col(j).stableNormalize();
  return out;
}

Record record_inference(const InferenceProblem& problem,
                        const Matrix& covariance, const Vector& df) {
  const Vector norms = problem.contrasts.colwise().squaredNorm();
  return {
      {"covariance", compute_sandwich(problem.coefficient_map, covariance)},
      {"df", to_std_vector(
                 (norms.array() > 0)
                     .select(df, std::numeric_limits<double>::quiet_NaN()))}};
}

struct ClusterRobustEstimate {
  Matrix covariance;  // q x q
  Vector df;
};

// The estimated variance of a contrast is a quadratic form in the tasks'
// errors. Its matrix has trace 1, the diagonal w and the entries -h_i'h_j
// elsewhere, and df is the reciprocal of its sum of squares.
ClusterRobustEstimate estimate_cluster_robust(const InferenceProblem& problem) {
  // The entries off the diagonal are at most about q / L of that sum and take
  // L q^3 flops, so they are approximated where q is large and q / L small.
  constexpr Index kMaxAlwaysExactColumns = 32;
  constexpr double kMinTasksPerColumn = 5;
  const Index q = problem.contrasts.rows();
  const Index k = problem.contrasts.cols();
  const double task_count = problem.tasks.get_sums().task_count;
  const bool is_exact =
      q <= kMaxAlwaysExactColumns ||
      (task_count < kMinTasksPerColumn * static_cast<double>(q) &&
       q * q * k <= kMaxInferenceEntries);
  ClusterRobustPass::Result sums = problem.tasks.run_pass(
      ClusterRobustPass{problem.mean, problem.contrasts, is_exact});
  const Index size = is_exact ? q : 1;
  Vector df(k);
  for (Index j = 0; j < k; ++j) {
    const View outer_product(sums.outer_products.col(j).data(), size, size);
    mirror_lower(outer_product);
    // The model's part of the variance rests on all tasks.
    const double model_share = sums.single_task_shares[j];
    df[j] = std::max(1 / (sums.diagonal_terms[j] + sum_squares(outer_product) +
                          model_share * model_share / (task_count - 1)),
                     1.0);
  }
  return {std::move(sums.meat), df};
}

std::vector<int> get_term_sizes(const Matrix& term_mask) {
  std::vector<int> sizes;
  for (Index first = 0; first < term_mask.rows(); first += sizes.back())
    sizes.push_back(static_cast<int>(term_mask.col(first).sum()));
  return sizes;
}

}  // namespace

// The cluster-robust degrees of freedom let every task have its own V, so they
// are a lower bound for the likelihood's, up to the difference between expected
// and observed information. They replace those where the Hessian is too large,
// or is costly and cannot matter.
Record infer_mean(TaskAggregator& aggregator, const FittedModel& model,
                  MeanInferenceMethod method, const Matrix& contrasts,
                  const WhitenedTasks* whitened) {
  constexpr Index kMaxAlwaysExactParameters = 300;  // a term of 24 columns
  constexpr Index kMaxExactParameters = 2080;       // a term of 64 columns
  // From here on, the 97.5% quantile of t is within 1.3% of the normal's.
  constexpr double kLargeDf = 100;
  const auto [d, q] =
      std::pair(model.fixed_basis.rows(), model.fixed_basis.cols());
  if (q == 0) {
    const Index size = model.coefficient_map.rows();
    return {
        {"covariance", Matrix(Matrix::Zero(size, size))},
        {"df", std::vector<double>(contrasts.rows(),
                                   std::numeric_limits<double>::quiet_NaN())}};
  }
  const auto prepare_problem = [&](Index column_count) {
    return prepare_inference(aggregator, model, column_count, contrasts,
                             whitened);
  };
  if (method == MeanInferenceMethod::cluster_robust) {
    const InferenceProblem problem = prepare_problem(d);
    const auto [covariance, df] = estimate_cluster_robust(problem);
    return record_inference(problem, covariance, df);
  }
  const CovarianceCoordinates coordinates(model.parameters.covariance,
                                          model.term_sizes);
  const auto m = static_cast<Index>(coordinates.entries.size());
  const bool is_too_large =
      m > kMaxExactParameters || m * q * q > kMaxInferenceEntries;
  if (is_too_large || m > kMaxAlwaysExactParameters) {
    const InferenceProblem problem = prepare_problem(d);
    const Vector df = estimate_cluster_robust(problem).df;
    if (is_too_large || df.minCoeff() >= kLargeDf) {
      const Index size = problem.contrasts.rows();
      return record_inference(problem, Matrix::Identity(size, size), df);
    }
  }
  const InferenceProblem problem =
      prepare_problem(model.transform.random_count);
  const Index size = problem.contrasts.rows();
  return record_inference(
      problem, Matrix::Identity(size, size),
      compute_satterthwaite_df(
          problem.tasks, problem.mean, problem.residual_sum_of_squares,
          coordinates,
          method == MeanInferenceMethod::reml ? Criterion::reml : Criterion::ml,
          model.has_known_residual_variance, problem.contrasts));
}

Record record_mean_model(const EstimationProblem& problem,
                         const VarianceParameters& parameters,
                         const WhitenedTasks& whitened) {
  const Standardisation& columns = problem.columns;
  const FittedModel model = {columns.transform,
                             parameters,
                             columns.fixed_basis,
                             columns.transform.scale * columns.raw_fixed_basis,
                             get_term_sizes(columns.term_mask),
                             problem.options.residual_variance.has_value()};
  if (const auto method = problem.options.mean_inference) {
    const Index size = model.coefficient_map.rows();
    return {{"mean_inference",
             infer_mean(problem.aggregator, model, *method,
                        Matrix::Identity(size, size), &whitened)}};
  }
  return {{"mean_model", Record{{"fixed_basis", model.fixed_basis},
                                {"coefficient_map", model.coefficient_map},
                                {"term_sizes", model.term_sizes},
                                {"has_known_residual_variance",
                                 model.has_known_residual_variance}}}};
}

}  // namespace metaridge
