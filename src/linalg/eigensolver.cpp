#include "linalg/eigensolver.h"

#include <cmath>
#include <stdexcept>

#include "linalg/tridiagonal.h"

namespace metaridge {
namespace {

// A power of two near the largest entry, or 0.
double get_binary_scale(const Matrix& a) {
  check_interrupt();
  if (!std::isfinite(a.sum())) {
    throw std::overflow_error("eigendecomposition of a non-finite matrix");
  }
  const double largest = a.size() == 0 ? 0 : a.cwiseAbs().maxCoeff();
  return largest == 0 ? 0 : std::ldexp(1, std::ilogb(largest));
}

// The vectors are those of the tridiagonal form.
Eigendecomposition decompose_tridiagonal(const Tridiagonal& tridiagonal,
                                         double unit) {
  Eigendecomposition decomposition = {tridiagonal.get_diagonal(), {}};
  decomposition.vectors = decompose_by_divide_and_conquer(
      decomposition.values, tridiagonal.get_off_diagonal());
  decomposition.values *= unit;
  return decomposition;
}

}  // namespace

Matrix Eigendecomposition::compose_factor(const Vector& weights) const {
  Matrix factor(vectors.rows(), (weights.array() > 0).count());
  for (Index j = 0, kept = 0; j < weights.size(); ++j) {
    if (weights[j] > 0) {
      factor.col(kept++) = vectors.col(j) * std::sqrt(weights[j]);
    }
  }
  return factor;
}

Matrix Eigendecomposition::compose_matrix(const Vector& weights) const {
  const Matrix factor = compose_factor(weights);
  return compute_symmetric_product(factor, factor, Transpose::right);
}

Eigendecomposition compute_eigendecomposition(const Matrix& a) {
  const double unit = get_binary_scale(a);
  if (unit == 0) {
    return {Vector::Zero(a.rows()), Matrix::Identity(a.rows(), a.rows())};
  }
  const Tridiagonal tridiagonal(a / unit);
  Eigendecomposition decomposition = decompose_tridiagonal(tridiagonal, unit);
  tridiagonal.apply_reflectors(decomposition.vectors);
  return decomposition;
}

Vector compute_eigenvalues(const Matrix& a) {
  const double unit = get_binary_scale(a);
  if (unit == 0) return Vector::Zero(a.rows());
  const Tridiagonal tridiagonal(a / unit);
  return unit * compute_tridiagonal_eigenvalues(tridiagonal.get_diagonal(),
                                                tridiagonal.get_off_diagonal());
}

// Only the vectors of one sign are needed: the fewer, unless that would cancel.
Matrix project_onto_psd_cone(const Matrix& a) {
  const double unit = get_binary_scale(a);
  if (unit == 0 || is_positive_definite(a)) return a;
  const Tridiagonal tridiagonal(a / unit);
  const Eigendecomposition decomposition =
      decompose_tridiagonal(tridiagonal, unit);
  const Vector& values = decomposition.values;
  const bool subtract = 2 * (values.array() < 0).count() < values.size() &&
                        -values[0] < values.maxCoeff();
  Matrix root =
      decomposition.compose_factor(subtract ? Vector(-values) : values);
  tridiagonal.apply_reflectors(root);
  Matrix part = compute_symmetric_product(root, root, Transpose::right);
  if (subtract) part += a;
  return part;
}

Vector compute_unit_scale(const Matrix& a) {
  return (a.diagonal().array() > 0).select(a.diagonal().array().rsqrt(), 1.0);
}

Matrix compute_psd_factor(const Matrix& a) {
  if (is_diagonal(a)) {
    const Eigendecomposition axes = {a.diagonal(),
                                     Matrix::Identity(a.rows(), a.rows())};
    return axes.compose_factor(axes.values);
  }
  Matrix factor = a;
  if (get_kernels().factorise_cholesky(factor))
    return factor.triangularView<Eigen::Lower>();
  const Eigendecomposition decomposition =
      compute_eigendecomposition(scale_symmetric(a, compute_unit_scale(a)));
  constexpr double kRelativeRounding = 1e-15;
  const double threshold = kRelativeRounding * decomposition.values.maxCoeff();
  return a.diagonal().cwiseMax(0).cwiseSqrt().asDiagonal() *
         decomposition.compose_factor((decomposition.values.array() > threshold)
                                          .select(decomposition.values, 0));
}

Matrix compute_inverse_factor(const Matrix& a, double tolerance) {
  const Vector scale = compute_unit_scale(a);
  const Matrix unit = scale_symmetric(a, scale);
  Matrix root = unit;
  // The sum of squares bounds the reciprocal of the least eigenvalue.
  if (!get_kernels().invert_cholesky(root) ||
      root.squaredNorm() * tolerance > 1) {
    const Eigendecomposition decomposition = compute_eigendecomposition(unit);
    const auto values = decomposition.values.array();
    root = decomposition
               .compose_factor((values > tolerance).select(values.inverse(), 0))
               .transpose();
  }
  return root * scale.asDiagonal();
}

}  // namespace metaridge
