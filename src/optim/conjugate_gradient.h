#ifndef METARIDGE_OPTIM_CONJUGATE_GRADIENT_H
#define METARIDGE_OPTIM_CONJUGATE_GRADIENT_H

#include "optim/hessian.h"

namespace metaridge {

// Solves apply(x) = b until the residual, in the preconditioner's norm, has
// fallen by `tolerance`. The preconditioner may itself be an inexact solve.
inline Matrix solve_conjugate_gradient(const LinearMap& apply_to,
                                       const LinearMap& precondition,
                                       const Matrix& b, double tolerance,
                                       int max_iterations) {
  Matrix x = Matrix::Zero(b.rows(), b.cols());
  Matrix residual = b;
  Matrix direction = precondition(residual);
  double squared_hessian_norm = compute_inner_product(residual, direction);
  const double threshold = tolerance * tolerance * squared_hessian_norm;
  for (int i = 0; i < max_iterations && squared_hessian_norm > threshold; ++i) {
    check_interrupt();
    const Matrix image = apply_to(direction);
    const double curvature = compute_inner_product(direction, image);
    if (!(curvature > 0)) return i == 0 ? direction : x;
    x += squared_hessian_norm / curvature * direction;
    residual -= squared_hessian_norm / curvature * image;
    const Matrix preconditioned = precondition(residual);
    squared_hessian_norm = compute_inner_product(residual, preconditioned);
    direction = preconditioned - compute_inner_product(preconditioned, image) /
                                     curvature * direction;
  }
  return x;
}

}  // namespace metaridge

#endif
