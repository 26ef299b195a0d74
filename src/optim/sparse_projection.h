// The proximal map of an L1 penalty on the positive semidefinite cone:
//
//   minimise |y|^2 / 2 + b tr(y)^2 / 2 - <target, y> + sum of T_ij |y_ij|.
//
// Given the cone's multiplier Z, y is a soft threshold of target + Z, and it is
// the gradient of the convex dual objective in Z. The ranks of Z and y add up
// to at most p, so L-BFGS on a factor W of Z = W W' takes steps that cost far
// less than an eigendecomposition. Where y is dense and has the far lower rank,
// it runs on a factor of y instead. Between its runs a projected gradient step,
// Z <- projection of Z - y, corrects the rank and measures the error.
#ifndef METARIDGE_OPTIM_SPARSE_PROJECTION_H
#define METARIDGE_OPTIM_SPARSE_PROJECTION_H

#include "optim/proximal_newton.h"

namespace metaridge {

struct SparseProjectionProblem {
  Matrix target;
  Matrix thresholds;  // T, which may be infinite; its diagonal is not read
  double trace_weight = 0;  // b; 0 with a fixed diagonal
  Vector fixed_diagonal;    // empty: the diagonal is free
};

struct SparseProjection {
  Matrix point;  // has exact zeros, and is in the cone if that was requested
  // U, of the penalty and of the constraints on the diagonal, and Z.
  Matrix entry_multiplier;
  Matrix cone_multiplier;
  double slack = 0;  // the complementarity terms of both
  bool converged = true;
};

// What one call leaves for the next. It starts with a factor of p x 0.
struct DualIterate {
  Matrix factor;            // W
  Eigendecomposition axes;  // of a recent Z - y, in no particular order
};

// The forcing term of `accuracy` applies to the step from `start`, and
// `min_norm` replaces the norm of a point near zero.
SparseProjection project_with_penalty(const SparseProjectionProblem& problem,
                                      const Matrix& start, double min_norm,
                                      const SubproblemAccuracy& accuracy,
                                      DualIterate& dual);

// Moves `entries` into the cone by raising its diagonal, so that its zeros
// stay. Rows that are all zero stay so too. With `is_diagonal_fixed`, the
// result is scaled back to the diagonal of `entries`.
Matrix restore_feasibility(const Matrix& entries, bool is_diagonal_fixed);

}  // namespace metaridge

#endif
