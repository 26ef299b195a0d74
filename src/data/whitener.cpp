#include "data/whitener.h"

#include <limits>

#include "linalg/cholesky.h"
#include "linalg/eigensolver.h"

namespace metaridge {

View Whitener::multiply_by_covariance_factor(const ConstView& rows,
                                             Workspace& workspace) const {
  const View out = workspace.get_view(rows.rows, factor_.cols());
  const ConstView z = rows.slice_cols(0, factor_.rows());
  if (is_diagonal_) {
    as_eigen_map(out) = as_eigen_map(z) * factor_.diagonal().asDiagonal();
  } else if (is_triangular_) {
    right_multiply_triangular(out, z, factor_);
  } else {
    multiply_into(out, z, factor_);
  }
  return out;
}

ConstView Whitener::compute_inverse_factor(const ConstView& z_lambda,
                                           double residual_variance) {
  // Rounding can hide a residual variance below 1e-16 of V; more is then added.
  constexpr double kGrowth = 16;
  const Index n = z_lambda.rows;
  const View out = workspace_.get_view(n, n);
  if (factorise_with_jitter(
          residual_variance, kGrowth, std::numeric_limits<double>::max(),
          [&](double variance) {
            multiply_into(out, z_lambda, z_lambda, Transpose::right, kLower);
            for (Index i = 0; i < n; ++i) out(i, i) += variance;
            return get_kernels(2 * n * n * n / 3).invert_cholesky(out);
          })) {
    return out;
  }
  as_eigen_map(out).setZero();
  if (n == 0) return out;
  const Eigendecomposition decomposition = compute_eigendecomposition(
      compute_symmetric_product(z_lambda, z_lambda, Transpose::right));
  const auto values = decomposition.values.array();
  const Matrix factor = decomposition.compose_factor(
      (values > kGramRounding * values.maxCoeff()).select(values.inverse(), 0));
  as_eigen_map(out).topRows(factor.cols()) = factor.transpose();
  return out;
}

}  // namespace metaridge
