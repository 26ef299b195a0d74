// The geometry of the Riemannian solver.
#ifndef METARIDGE_OPTIM_RIEMANNIAN_MANIFOLD_H
#define METARIDGE_OPTIM_RIEMANNIAN_MANIFOLD_H

#include "linalg/eigensolver.h"

namespace metaridge {

// A positive definite matrix with its Cholesky factorisation.
struct Point {
  Matrix x;
  Matrix inverse_factor;  // empty if x is not positive definite

  explicit Point(Matrix matrix);
  bool is_valid() const { return inverse_factor.size() > 0; }
  Matrix compute_inverse() const;
  double get_log_determinant() const;
};

// Positive definite matrices, with the affine-invariant metric
// <a, b> = tr(x^-1 a x^-1 b).
class PositiveDefinite {
 public:
  virtual ~PositiveDefinite() = default;

  // The tangent vector that stands for a symmetric matrix.
  virtual Matrix project_tangent(const Point& /*point*/,
                                 const Matrix& a) const {
    return a;
  }
  // The adjoint of `project_tangent`, for Euclidean gradients.
  virtual Matrix project_cotangent(const Point& /*point*/,
                                   const Matrix& g) const {
    return g;
  }
  // The paper's x + a + a x^-1 a / 2, which always stays above x / 2.
  virtual Point retract_step(const Point& point, const Matrix& a) const;

  Matrix compute_gradient(const Point& point, const Matrix& euclidean) const {
    return project_tangent(
        point, compute_sandwich(point.x, project_cotangent(point, euclidean)));
  }
};

// Correlation matrices, as the positive definite matrices up to the scaling of
// their rows and columns. Tangent vectors have a zero diagonal.
class Correlations : public PositiveDefinite {
 public:
  Matrix project_tangent(const Point& point, const Matrix& a) const override;
  Matrix project_cotangent(const Point& point, const Matrix& g) const override;
  Point retract_step(const Point& point, const Matrix& a) const override;
};

// Second-order corrections of a step `a`: for each length t, the tangent that
// the retraction takes to x + t a, or as far towards it as the retraction goes.
class SecondOrderCorrection {
 public:
  SecondOrderCorrection(const Point& point, const Matrix& a);
  Matrix operator()(double length) const;

 private:
  Vector rates_;  // the eigenvalues of a, relative to x
  Matrix axes_;
};

}  // namespace metaridge

#endif
