// An inexact proximal Newton method with Anderson acceleration. It minimises a
// local model, which needs no data; corrects it with one exact gradient; and
// extrapolates from the recent corrections.
#ifndef METARIDGE_OPTIM_PROXIMAL_NEWTON_H
#define METARIDGE_OPTIM_PROXIMAL_NEWTON_H

#include "optim/problem.h"

namespace metaridge {

struct SubproblemAccuracy {
  double forcing;    // error allowed, as a fraction of the step
  double tolerance;  // error that is always enough, relative to the point
  bool feasible;     // must the point meet every constraint exactly?
  int max_iterations;
};

struct Proposal {
  Matrix point;
  Matrix subgradient;  // U - Z, of the penalty and the constraints
  double penalty = 0;
  double slack = 0;  // the gap's complementarity terms
  bool feasible = true;
};

// How far a point is from optimal, judged by R = gradient + subgradient.
struct OptimalityEstimate {
  Matrix correction;            // M^-1 R
  double squared_hessian_norm;  // <R, M^-1 R>
  double size;                  // <x, M x>
  double error;                 // estimated relative error of the point
};

// <g, s> + <s, M s> / 2 + penalty(x + s), for feasible x + s.
class LocalModel {
 public:
  virtual ~LocalModel() = default;
  // The minimiser, with M multiplied by `damping`.
  virtual Proposal propose_step(const Matrix& x, const Matrix& g,
                                double damping,
                                const SubproblemAccuracy& accuracy) = 0;
  virtual OptimalityEstimate assess_optimality(
      const Matrix& x, const Matrix& residual) const = 0;
  virtual double compute_squared_norm(
      const Matrix& step) const = 0;  // <s, M s>
};

class Objective {
 public:
  virtual ~Objective() = default;
  virtual Iterate evaluate_at(const Matrix& x) = 0;
  // The point last evaluated was accepted. True if the model has changed.
  virtual bool accept_point() = 0;
  virtual LocalModel& get_local_model() = 0;
  // Is the model the objective itself?
  virtual bool is_exact() const { return false; }
};

// `start` has been evaluated and accepted.
Solution minimise_proximal_newton(Objective& objective, Iterate start,
                                  const SolverOptions& options);

}  // namespace metaridge

#endif
