// The inverse of half the Hessian of a function of F F', where few entries of
// F F' have curvature. That half maps a step D to G D + J' W J D, where J D has
// those entries of F D' + D F'. The Woodbury identity leaves a system with one
// row per entry.
#ifndef METARIDGE_OPTIM_WOODBURY_PRECONDITIONER_H
#define METARIDGE_OPTIM_WOODBURY_PRECONDITIONER_H

#include <utility>
#include <vector>

#include "linalg/eigensolver.h"

namespace metaridge {

// Steps and gradients are in the coordinates of `axes`.
class WoodburyPreconditioner {
 public:
  // G is axes diag(axis_curvatures) axes', and is positive definite.
  WoodburyPreconditioner(const Matrix& axes, const Vector& axis_curvatures);

  // Expands at `factor`, where the entries have `entry_curvatures`. Returns
  // false, and is unchanged, if the system is too large or not definite.
  bool factorise_at(const Matrix& factor, const Matrix& entry_curvatures);
  Matrix operator()(const Matrix& gradient) const;

 private:
  using Entry = std::pair<Index, Index>;  // row and column

  const Matrix& axes_;
  Vector inverse_curvatures_;
  Matrix inverse_;  // G^-1
  Matrix factor_;
  std::vector<Entry> entries_;
  Matrix cholesky_;  // of W^-1 + J G^-1 J'
};

}  // namespace metaridge

#endif
