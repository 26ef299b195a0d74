// The local model on the positive semidefinite cone: minimised in closed form
// where there is one, and otherwise by ADMM.
#ifndef METARIDGE_OPTIM_PSD_SUBPROBLEM_H
#define METARIDGE_OPTIM_PSD_SUBPROBLEM_H

#include <memory>
#include <utility>

#include "optim/admm.h"

namespace metaridge {

// Keeps the multipliers and step sizes of ADMM from call to call.
class PsdSubproblemSolver : public LocalModel {
 public:
  explicit PsdSubproblemSolver(ErrorNorm norm) { problem_.error_norm = norm; }

  void set_hessian(std::shared_ptr<const HessianApproximation> hessian);
  void set_penalty(Penalty penalty) { problem_.penalty = std::move(penalty); }
  const HessianApproximation* get_hessian() const {
    return problem_.hessian.get();
  }

  Proposal propose_step(const Matrix& x, const Matrix& g, double damping,
                        const SubproblemAccuracy& accuracy) override;
  OptimalityEstimate assess_optimality(const Matrix& x,
                                       const Matrix& residual) const override;
  double compute_squared_norm(const Matrix& step) const override;

 private:
  PsdSubproblem problem_;
  AdmmWarmStart warm_start_;
};

}  // namespace metaridge

#endif
