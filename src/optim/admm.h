// One run of ADMM, on <x, M x> / 2 - <linear, x>.
//
// The cone's copy z of x lives in the preconditioning basis, where M is near
// the identity. The penalty's copy y lives in "entries": the caller's
// coordinates, scaled to give S a unit diagonal. In its Douglas-Rachford form
// the iteration is a fixed-point map on (z - Z / rho_z, y + U / rho_y), which
// Anderson's method accelerates.
#ifndef METARIDGE_OPTIM_ADMM_H
#define METARIDGE_OPTIM_ADMM_H

#include "optim/proximal_newton.h"

namespace metaridge {

// Errors are measured by M alone, or also entry by entry.
enum class ErrorNorm { hessian, entrywise };

struct PsdSubproblem {
  std::shared_ptr<const HessianApproximation> hessian;
  Penalty penalty;
  ErrorNorm error_norm = ErrorNorm::entrywise;
  Matrix entry_metric;  // the metric of the entries, as weights on transformed
                        // ones
  double min_norm = 0;  // replaces the norm of a point near zero

  // The norm of `error` relative to that of `x`, both transformed.
  double compute_relative_error(const Matrix& error, const Matrix& x) const;
};

// Replaces the norm of a point near zero, for a model with the coefficients
// `linear` and the gradient `slope`, both divided by `damping`.
double compute_min_norm(const Matrix& linear, const Matrix& slope,
                        double damping);

// What one run leaves for the next. The multipliers are untransformed.
struct AdmmWarmStart {
  Matrix cone_multiplier;
  Matrix entry_multiplier;
  double cone_step = 1;
  double entry_step = 0;
  LinearMap solve_shifted;
};

class Admm {
 public:
  // `x` is the start, and `start` the same in the preconditioning basis.
  Admm(const PsdSubproblem& problem, AdmmWarmStart& warm_start, const Matrix& x,
       const Matrix& start, const Matrix& linear, double damping);

  Proposal run_iterations(const SubproblemAccuracy& accuracy);

 private:
  struct Copies {
    Matrix cone;
    Matrix cone_multiplier;
    Matrix entries;
    Matrix entry_multiplier;
  };

  void update_cone_scaling();
  Matrix get_state() const;
  void project_state(const Matrix& state);
  Matrix compute_state_change();
  bool adapt_steps(const Copies& earlier);
  // Errors as multiples of what is allowed.
  double compute_error_ratio(const SubproblemAccuracy& accuracy);
  double compute_error_ratio_at(const Matrix& point,
                                const Matrix& right_hand_side,
                                const SubproblemAccuracy& accuracy) const;
  Matrix transform_entries(const Matrix& entries) const;
  Proposal make_proposal(bool feasible);

  const PsdSubproblem& problem_;
  AdmmWarmStart& warm_start_;
  const HessianApproximation& hessian_;
  const PreconditioningBasis& preconditioner_;
  const Matrix& start_;
  const Matrix& linear_;
  double damping_;
  bool penalised_;
  Matrix transposed_basis_;
  Matrix thresholds_;
  Matrix
      cone_scaling_;  // d d': the cone's copy is projected as diag(d) z diag(d)
  Copies copies_;
  Matrix feasible_entries_;  // of the present copies, or empty
};

}  // namespace metaridge

#endif
