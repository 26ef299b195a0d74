// For objectives that are not convex, on which Fisher scoring converges slowly.
// There a quasi-Newton method (L-BFGS) on F, with x = F F', learns the true
// curvature.
#ifndef METARIDGE_OPTIM_LBFGS_H
#define METARIDGE_OPTIM_LBFGS_H

#include "optim/psd_subproblem.h"

namespace metaridge {

// A function of F, and of parameters that the objective profiles out. Its point
// is one column: the entries of F, then those parameters.
class FactorSurrogate {
 public:
  virtual ~FactorSurrogate() = default;
  // Makes it agree, to first order and up to a constant, with the objective at
  // the point that it last accepted, which has this `factor`. Returns the
  // profiled parameters there.
  virtual Vector expand_at(const Matrix& factor) = 0;
  virtual Iterate evaluate_at(const Matrix& point) = 0;
  // Multiplies by the inverse Hessian of the profiled parameters.
  virtual Vector precondition_profiled(const Vector& gradient) const = 0;
  // Does the objective fall without bound from the accepted `iterate`?
  virtual bool is_diverging(const Iterate& iterate) const = 0;
};

// `minimise_proximal_newton`, which finds the exact rank and certifies the
// result, alternates with that method until it converges. `subproblem` is the
// objective's model, and has no penalty. A `surrogate` that is not null is much
// cheaper than the objective at a low rank, and takes the first run of steps.
Solution minimise_with_lbfgs_fallback(Objective& objective,
                                      const PsdSubproblemSolver& subproblem,
                                      Iterate start,
                                      const SolverOptions& options,
                                      FactorSurrogate* surrogate = nullptr);

}  // namespace metaridge

#endif
