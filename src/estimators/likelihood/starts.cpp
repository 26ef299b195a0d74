#include "estimators/likelihood/starts.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace metaridge {
namespace {

// Moving the fixed effects by a Wald distance D changes the deviance, with the
// variances profiled out, by about L log(1 + D / L). That is convex up to D =
// L, so a second optimum needs fixed effects at least about that far away.
bool is_distant(const Vector& coefficients, const FixedEffectsFit& fit,
                double task_count) {
  constexpr double kMinDistancePerTask = 0.5;
  // Chance alone adds at least 1 to D for each coefficient. With many, one of
  // them must therefore give half of that distance by itself.
  constexpr Index kMaxFewCoefficients = 32;
  const Vector difference = coefficients - fit.coefficients;
  if (difference.size() > kMaxFewCoefficients &&
      (2 * difference.array().square() <=
       kMinDistancePerTask * task_count * fit.covariance.diagonal().array())
          .all())
    return false;
  return compute_product(compute_inverse_factor(fit.covariance, kSumRounding),
                         difference)
             .squaredNorm() > kMinDistancePerTask * task_count;
}

// In simulation, the optima that the first start misses arise with few tasks,
// or at a singular Sigma when tasks are few for the columns or shorter than
// them.
int count_search_starts(const TaskStatistics& statistics,
                        const Matrix& covariance) {
  constexpr double kFewTasks = 12;
  constexpr double kFewTasksPerColumn = 8;
  constexpr double kSingularRatio = 1e-7;
  constexpr double kMaxStarts = 16;
  constexpr double kFlopsPerIterationBudget = 4e7;
  const auto p = static_cast<double>(statistics.random_count);
  const auto d = static_cast<double>(statistics.column_count);
  const Vector values = compute_eigenvalues(covariance);
  const Index nullity =
      (values.array() <= kSingularRatio * values.maxCoeff()).count();
  const bool is_at_risk =
      statistics.task_count <= kFewTasks ||
      (nullity > 0 && statistics.task_count <= kFewTasksPerColumn * p) ||
      (nullity > 1 && 2 * statistics.full_rank_count < statistics.task_count);
  const double flops =
      statistics.reduced_row_count * (8 * d * d + 400) + 300 * p * p * p;
  return is_at_risk ? static_cast<int>(std::min(
                          kMaxStarts, kFlopsPerIterationBudget / flops))
                    : 0;
}

VarianceParameters make_within_task_start(const Likelihood& likelihood) {
  const Index p = likelihood.get_statistics().random_count;
  return {likelihood.get_diffuse_variance() * Matrix::Identity(p, p),
          likelihood.get_residual_range().start};
}

VarianceParameters make_pooled_start(const Likelihood& likelihood) {
  const Index p = likelihood.get_statistics().random_count;
  return {Matrix::Zero(p, p), likelihood.get_residual_range().start +
                                  likelihood.get_signal_variance()};
}

// A matrix of that rank from truncated Cauchy entries, so that some lie near an
// axis. Its trace is log-uniform from 0.1 to 100 times `variance`.
Matrix draw_covariance(Index p, Index rank, double variance,
                       std::mt19937& generator) {
  constexpr double kAngleRange = 2.8;
  const auto draw_uniform = [&] {
    return std::ldexp(static_cast<double>(generator()) + 0.5, -32);
  };
  Matrix factor(p, rank);
  for (Index k = 0; k < factor.size(); ++k)
    factor(k) = std::tan(kAngleRange * (draw_uniform() - 0.5));
  const Matrix covariance =
      compute_symmetric_product(factor, factor, Transpose::right);
  return covariance *
         (variance * std::pow(10, 3 * draw_uniform() - 1) / covariance.trace());
}

}  // namespace

std::vector<VarianceParameters> propose_distant_starts(
    Likelihood& likelihood, const FixedEffectsFit& fixed_effects) {
  const double task_count = likelihood.get_statistics().task_count;
  const Index q = fixed_effects.coefficients.size();
  std::vector<VarianceParameters> starts;
  if (q == 0) return starts;
  if (is_distant(likelihood.fit_within_tasks().coefficients, fixed_effects,
                 task_count))
    starts.push_back(make_within_task_start(likelihood));
  // The standardised response is the residual of the pooled fit.
  if (is_distant(Vector::Zero(q), fixed_effects, task_count))
    starts.push_back(make_pooled_start(likelihood));
  return starts;
}

std::vector<VarianceParameters> propose_starts(
    Likelihood& likelihood, const VarianceParameters& optimum,
    const FixedEffectsFit& fixed_effects) {
  const int count =
      count_search_starts(likelihood.get_statistics(), optimum.covariance);
  if (count == 0) return propose_distant_starts(likelihood, fixed_effects);
  const Index p = optimum.covariance.rows();
  std::vector<VarianceParameters> starts = {make_within_task_start(likelihood),
                                            make_pooled_start(likelihood)};
  std::mt19937 generator(1);
  for (int i = 2; i < count; ++i) {
    starts.push_back(
        {draw_covariance(p, 1 + i % std::max<Index>(p - 1, 1),
                         likelihood.get_signal_variance(), generator),
         std::max(optimum.residual_variance,
                  likelihood.get_residual_range().start)});
  }
  return starts;
}

}  // namespace metaridge
