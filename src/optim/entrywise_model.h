// A local model of a penalised quadratic that ignores the correlations between
// columns. In coordinates y that give S a unit diagonal, it is
// |y|^2 / 2 + b tr(y)^2 / 2, so a step is one `project_with_penalty`. On sparse
// matrices it is close to H unless the correlations are strong.
#ifndef METARIDGE_OPTIM_ENTRYWISE_MODEL_H
#define METARIDGE_OPTIM_ENTRYWISE_MODEL_H

#include "optim/admm.h"
#include "optim/sparse_projection.h"

namespace metaridge {

// Keeps the cone's multiplier from call to call.
class EntrywiseModel : public LocalModel {
 public:
  // Agrees with `hessian`, which must be regular, along the identity in y.
  explicit EntrywiseModel(const HessianApproximation& hessian);

  // The penalty must be active.
  void set_penalty(Penalty penalty) { penalty_ = std::move(penalty); }
  // Of the last step.
  bool is_step_accurate() const { return is_step_accurate_; }
  double get_damping() const { return damping_; }

  // The multiple of the identity in y that minimises the model less
  // <linear, x>, or the identity in x if the diagonal is fixed.
  Matrix fit_identity(const Matrix& linear) const;

  Proposal propose_step(const Matrix& x, const Matrix& g, double damping,
                        const SubproblemAccuracy& accuracy) override;
  OptimalityEstimate assess_optimality(const Matrix& x,
                                       const Matrix& residual) const override;
  double compute_squared_norm(const Matrix& step) const override;

 private:
  Matrix solve_system(Matrix slope) const;

  Vector scale_;  // x = diag(scale) y diag(scale)
  double trace_weight_ = 0;
  Penalty penalty_;
  double damping_ = 1;
  bool is_step_accurate_ = true;
  double min_norm_ = 0;
  DualIterate dual_;         // for Z / damping, in y
  Matrix entry_multiplier_;  // U of the last step, in y
};

}  // namespace metaridge

#endif
