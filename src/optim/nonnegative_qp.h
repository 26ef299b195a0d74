// The local model for a column of non-negative weights.
#ifndef METARIDGE_OPTIM_NONNEGATIVE_QP_H
#define METARIDGE_OPTIM_NONNEGATIVE_QP_H

#include "optim/proximal_newton.h"

namespace metaridge {

// Minimises x'M x / 2 - c'x over x >= 0, for a positive definite M. Entries
// at which `unbounded_mask` is 1 have no bound; it may be empty.
Vector solve_nonnegative_qp(const Matrix& m, const Vector& c,
                            Vector unbounded_mask = {});

class NonnegativeQpSolver : public LocalModel {
 public:
  // `curvature` is positive semidefinite.
  void set_hessian(const Matrix& curvature, Vector unbounded_mask = {});
  const Matrix& get_hessian() const { return hessian_; }

  Proposal propose_step(const Matrix& x, const Matrix& g, double damping,
                        const SubproblemAccuracy& accuracy) override;
  OptimalityEstimate assess_optimality(const Matrix& x,
                                       const Matrix& residual) const override;
  double compute_squared_norm(const Matrix& step) const override;

 private:
  Matrix hessian_;
  Matrix inverse_;
  Vector unbounded_mask_;
};

}  // namespace metaridge

#endif
