// An approximate inverse Hessian in F, for an objective of x = F F'.
#ifndef METARIDGE_OPTIM_FACTOR_PRECONDITIONER_H
#define METARIDGE_OPTIM_FACTOR_PRECONDITIONER_H

#include "optim/hessian.h"

namespace metaridge {

// In the preconditioning basis, and in F's singular vectors, the Hessian is
// nearly entrywise: the model's curvature, plus that from the gradient at the
// boundary.
class FactorPreconditioner {
 public:
  // `gradient` is that in x. `ridge` is relative to the mean curvature.
  FactorPreconditioner(const PreconditioningBasis& preconditioner,
                       const Matrix& factor, const Matrix& gradient,
                       double ridge);

  double get_squared_norm() const { return values_.squaredNorm(); }  // <x, M x>
  Matrix operator()(const Matrix& gradient) const;

  // F `rotation` has the columns that remain, and `columns` are to be appended.
  struct RankChange {
    Matrix rotation;
    Matrix columns;
  };
  // Drops the directions that a Newton step would remove by far, and adds those
  // along which the objective falls.
  RankChange propose_rank_change() const;

 private:
  Matrix left_;
  Matrix right_;
  Vector values_;  // of x, ascending; zero outside the range of F
  Vector slopes_;  // of the objective in them
  Matrix weights_;
};

}  // namespace metaridge

#endif
