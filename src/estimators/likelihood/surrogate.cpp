#include "estimators/likelihood/surrogate.h"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.h"
#include "passes/factor_deviance.h"

namespace metaridge {

Vector DevianceSurrogate::expand_at(const Matrix& factor) {
  // Keeps K finite.
  constexpr double kMultiplicityMargin = 1.2;
  const FixedEffectsFit& fit = scoring_.get_fixed_effects();
  const Index p = likelihood_.get_statistics().random_count;
  size_ = factor.rows();
  if (fit.log_information_gradient.size() == 0) return fit.coefficients;
  Matrix slope = -fit.log_information_gradient;
  if (size_ > p) {
    // Scaling V by c adds -q log c.
    const Matrix top = factor.topRows(p);
    const double rate = static_cast<double>(fit.coefficients.size()) -
                        compute_inner_product(compute_product(slope, top), top);
    slope = append_corner(slope, rate / compute_residual_variance(factor));
  }
  // K = (m slope^-1 - F F')^-1 gives the model that slope.
  const Matrix image = compute_product(slope, factor);
  const Eigendecomposition parts = compute_eigendecomposition(
      compute_symmetric_product(factor, image, Transpose::left));
  multiplicity_ = kMultiplicityMargin * std::max(parts.values.maxCoeff(), 1.0);
  const Matrix root = compute_product(
      image,
      parts.compose_factor((multiplicity_ - parts.values.array()).inverse()));
  restriction_ =
      (slope + compute_symmetric_product(root, root, Transpose::right)) /
      multiplicity_;
  return fit.coefficients;
}

double DevianceSurrogate::compute_residual_variance(
    const ConstView& factor) const {
  const ResidualVarianceRange& range = likelihood_.get_residual_range();
  return range.is_known
             ? range.start
             : range.floor + sum_squares(factor.slice_rows(size_ - 1, 1));
}

Iterate DevianceSurrogate::evaluate_at(const Matrix& point) {
  const Matrix& fixed_basis = likelihood_.get_fixed_basis();
  const Index p = likelihood_.get_statistics().random_count;
  const Index q = fixed_basis.cols();
  const Index rank = (point.size() - q) / size_;
  const auto factor = as_eigen_map(ConstView(point.data(), size_, rank));
  FactorDeviancePass pass = {Matrix::Zero(fixed_basis.rows(), rank + 1),
                             compute_residual_variance(factor)};
  pass.parameters.topLeftCorner(p, rank) = factor.topRows(p);
  pass.parameters.col(rank) = compute_product(fixed_basis, point.bottomRows(q));
  const FactorDeviancePass::Result sums =
      likelihood_.get_tasks().run_pass(std::move(pass));
  Iterate out = {point, sums.value, Matrix(point.size(), 1)};
  auto gradient = as_eigen_map(View(out.gradient.data(), size_, rank));
  gradient.topRows(p) = sums.gradient.topLeftCorner(p, rank);
  if (size_ > p) gradient.row(p) = 2 * sums.residual_gradient * factor.row(p);
  out.gradient.bottomRows(q) =
      compute_product(fixed_basis, sums.gradient.col(rank), Transpose::left);
  if (restriction_.size() > 0) {
    const Matrix image = compute_product(restriction_, factor);
    Matrix inverse = Matrix::Identity(rank, rank) +
                     compute_symmetric_product(factor, image, Transpose::left);
    if (!get_kernels().invert_cholesky(inverse))
      return {point, kInfinity, Matrix::Constant(point.size(), 1, NAN)};
    out.value -= multiplicity_ * compute_log_determinant(inverse);
    gradient -= 2 * multiplicity_ *
                compute_product(image, compute_symmetric_product(
                                           inverse, inverse, Transpose::left));
  }
  return out;
}

Vector DevianceSurrogate::precondition_profiled(const Vector& gradient) const {
  return compute_product(scoring_.get_fixed_effects().covariance, gradient) / 2;
}

// Where Sigma explains some contrasts of y exactly, the deviance falls by their
// number times log sigma2. That is evidence of little noise only if they
// outnumber the parameters, of which a factor with a column per row of a task
// has p n.
bool DevianceSurrogate::is_diverging(const Iterate& iterate) const {
  constexpr double kMaxVarianceFraction = 1e-5;
  constexpr double kMinContrasts = 2;
  const TaskStatistics& statistics = likelihood_.get_statistics();
  const Index p = statistics.random_count;
  if (iterate.point.rows() == p) return false;
  const double variance = scoring_.get_residual_variance(iterate.point);
  const double contrast_count = variance * iterate.gradient(p, p);
  return variance < kMaxVarianceFraction * likelihood_.get_signal_variance() &&
         contrast_count > kMinContrasts &&
         contrast_count < static_cast<double>(p) *
                              statistics.reduced_row_count /
                              statistics.task_count;
}

}  // namespace metaridge
