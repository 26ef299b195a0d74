#include "optim/riemannian/manifold.h"

#include <utility>

#include "linalg/cholesky.h"

namespace metaridge {
namespace {

Matrix take_second_order_step(const Point& point, const Matrix& a) {
  const Matrix half =
      compute_product(a, point.inverse_factor, Transpose::right);
  return point.x + a +
         compute_symmetric_product(half, half, Transpose::right) / 2;
}

}  // namespace

Point::Point(Matrix matrix) : x(std::move(matrix)), inverse_factor(x) {
  if (!x.allFinite() || !get_kernels().invert_cholesky(inverse_factor)) {
    inverse_factor.resize(0, 0);
  }
}

Matrix Point::compute_inverse() const {
  return compute_symmetric_product(inverse_factor, inverse_factor,
                                   Transpose::left);
}

double Point::get_log_determinant() const {
  return compute_log_determinant(inverse_factor);
}

Point PositiveDefinite::retract_step(const Point& point,
                                     const Matrix& a) const {
  return Point(take_second_order_step(point, a));
}

// Takes out the part of `a` that only rescales rows and columns.
Matrix Correlations::project_tangent(const Point& point,
                                     const Matrix& a) const {
  return a - symmetrise_matrix(a.diagonal().asDiagonal() * point.x);
}

Matrix Correlations::project_cotangent(const Point& point,
                                       const Matrix& g) const {
  Matrix out = g;
  out.diagonal() -= g.cwiseProduct(point.x).colwise().sum().transpose();
  return out;
}

Point Correlations::retract_step(const Point& point, const Matrix& a) const {
  const Matrix moved = take_second_order_step(point, a);
  Matrix unit = scale_symmetric(moved, compute_unit_scale(moved));
  unit.diagonal().setOnes();
  return Point(std::move(unit));
}

SecondOrderCorrection::SecondOrderCorrection(const Point& point,
                                             const Matrix& a) {
  const Eigendecomposition parts =
      compute_eigendecomposition(compute_sandwich(point.inverse_factor, a));
  rates_ = parts.values;
  axes_ = compute_product(compute_psd_factor(point.x), parts.vectors);
}

// Along each axis, s + s^2 / 2 = t * rate.
Matrix SecondOrderCorrection::operator()(double length) const {
  const Eigen::ArrayXd target_step = (length * rates_.array()).max(-0.5);
  const Vector steps = 2 * target_step / (1 + (1 + 2 * target_step).sqrt());
  return compute_symmetric_product(Matrix(axes_ * steps.asDiagonal()), axes_,
                                   Transpose::right);
}

}  // namespace metaridge
