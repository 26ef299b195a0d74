#include "estimators/likelihood/likelihood.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "linalg/cholesky.h"
#include "passes/sandwich.h"
#include "passes/score_outer_products.h"

namespace metaridge {

FixedEffectsFit fit_fixed_effects(const Matrix& gram,
                                  const Matrix& fixed_basis) {
  constexpr double kFirstRidge = 1e-15;
  constexpr double kRidgeGrowth = 100;
  const Index d = fixed_basis.rows();
  const Matrix information =
      compute_transposed_sandwich(fixed_basis, gram.topLeftCorner(d, d));
  Matrix factor;
  const auto try_factorise = [&](double ridge) {
    factor = information;
    factor.diagonal().array() += ridge * information.trace();
    return get_kernels().invert_cholesky(factor);
  };
  if (!try_factorise(0) &&
      !factorise_with_jitter(kFirstRidge, kRidgeGrowth, 1, try_factorise)) {
    throw std::overflow_error("the information of the fixed effects");
  }
  const Vector scores = compute_product(
      factor,
      compute_product(fixed_basis, gram.block(0, d, d, 1), Transpose::left));
  return {compute_product(factor, scores, Transpose::left),
          compute_symmetric_product(factor, factor, Transpose::left),
          compute_log_determinant(factor),
          std::max(gram(d, d) - scores.squaredNorm(), 0.0)};
}

WithinTaskVariance estimate_within_task_variance(
    const TaskStatistics& statistics) {
  const Matrix& gram = statistics.within_task_gram;
  const Index last = gram.rows() - 1;
  double squares = gram(last, last);
  const double df = statistics.row_count - statistics.reduced_row_count -
                    static_cast<double>(last);
  if (df < 1) return {};
  if (last > 0) {
    // These columns have a mean square of 1, which gives rounding a scale.
    Matrix others = gram.topLeftCorner(last, last);
    others.diagonal().array() += kSumRounding * statistics.row_count;
    squares -= compute_product(compute_inverse_factor(others, kRankTolerance),
                               gram.block(0, last, last, 1))
                   .squaredNorm();
  }
  return {std::max(squares, 0.0) / df, df};
}

Likelihood::Likelihood(ReducedTasks& tasks, Matrix fixed_basis,
                       Criterion criterion, const EstimatorOptions& options)
    : tasks_(tasks),
      fixed_basis_(std::move(fixed_basis)),
      criterion_(criterion) {
  // Rounding in the reduction leaves a smaller residual variance than this.
  constexpr double kMinObservableFraction = 1e-21;
  constexpr double kFloorMargin = 10;
  constexpr double kMinSignalFraction = 0.05;
  const TaskStatistics& statistics = tasks.get_statistics();
  const double total = statistics.sum_of_squares > 0
                           ? statistics.sum_of_squares / statistics.row_count
                           : 1;
  const WithinTaskVariance within = estimate_within_task_variance(statistics);
  has_within_task_residuals_ = within.degrees_of_freedom > 0;
  const double start = options.residual_variance.value_or(
      has_within_task_residuals_ ? within.variance : total / 2);
  // A lower floor costs precision, so it is used only for a variance that is
  // seen.
  double floor = options.relative_variance_floor * total;
  if (start > kMinObservableFraction * total)
    floor = std::min(start / kFloorMargin, floor);
  residual_range_ = {std::max(start, floor), floor,
                     options.residual_variance.has_value()};
  signal_variance_ = std::max(total - start, kMinSignalFraction * total);
}

double Likelihood::get_diffuse_variance() const {
  constexpr double kDiffuseRatio = 1e6;
  return kDiffuseRatio * signal_variance_;
}

bool Likelihood::is_at_floor(double residual_variance) const {
  return !residual_range_.is_known && !has_within_task_residuals_ &&
         residual_variance < 2 * residual_range_.floor;
}

FixedEffectsFit Likelihood::fit_within_tasks() {
  const Index p = get_statistics().random_count;
  return compute_deviance({get_diffuse_variance() * Matrix::Identity(p, p),
                           residual_range_.start},
                          Derivatives::none)
      .fixed_effects;
}

Matrix Likelihood::compute_gradient(const TaskSet& whitened, const Matrix& gram,
                                    FixedEffectsFit& fixed_effects) const {
  Matrix gradient =
      gram - whitened.run_pass(ScoreOuterProductsPass{
                 compute_product(fixed_basis_, fixed_effects.coefficients)});
  if (criterion_ == Criterion::reml && fixed_basis_.cols() > 0) {
    if (fixed_effects.design_covariance.size() == 0)
      fixed_effects.design_covariance =
          compute_sandwich(fixed_basis_, fixed_effects.covariance);
    fixed_effects.log_information_gradient =
        -whitened.run_pass(SandwichPass{fixed_effects.design_covariance});
    gradient += fixed_effects.log_information_gradient;
  }
  return gradient;
}

Deviance Likelihood::compute_deviance(const std::vector<FoldCovariance>& parts,
                                      double residual_variance,
                                      Derivatives derivatives) {
  constexpr double kLogTwoPi = 1.8378770664093453;
  const bool is_restricted = criterion_ == Criterion::reml;
  Deviance out;
  out.whitened = tasks_.whiten_rows(
      parts, residual_variance,
      residual_range_.is_known ? std::min(derivatives, Derivatives::gradient)
                               : derivatives);
  const WhitenedSums total = out.whitened.sum_parts();
  out.fixed_effects = fit_fixed_effects(total.gram, fixed_basis_);
  FixedEffectsFit& fit = out.fixed_effects;
  const double df =
      total.row_count -
      (is_restricted ? static_cast<double>(fixed_basis_.cols()) : 0);
  out.value = total.log_determinant + fit.residual_sum_of_squares +
              df * kLogTwoPi + (is_restricted ? fit.log_information : 0);
  if (derivatives == Derivatives::none) return out;
  // Scaling Sigma and sigma2 together changes the deviance at a known rate,
  // which gives the gradient in sigma2 from the others.
  double rate = df - fit.residual_sum_of_squares;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    out.gradients.push_back(
        compute_gradient(out.whitened.select_tasks(parts[k].selection),
                         out.whitened.get_random_gram(k), fit));
    rate -= compute_inner_product(out.gradients.back(), parts[k].covariance);
  }
  out.residual_gradient = rate / residual_variance;
  return out;
}

}  // namespace metaridge
