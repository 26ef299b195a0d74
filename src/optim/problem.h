// What the solvers minimise, and what they report.
#ifndef METARIDGE_OPTIM_PROBLEM_H
#define METARIDGE_OPTIM_PROBLEM_H

#include <memory>
#include <vector>

#include "optim/hessian.h"

namespace metaridge {

// A positive semidefinite map H on symmetric matrices.
class Operator {
 public:
  virtual ~Operator() = default;
  virtual Matrix apply_to(const Matrix& x) = 0;
  // May be replaced by a better one after some calls of `apply_to`.
  virtual std::shared_ptr<const HessianApproximation> get_hessian() = 0;
  // Is the approximation H itself?
  virtual bool is_exact() const = 0;
};

// <x, H x> / 2 - <linear, x>
struct Quadratic {
  Operator& hessian;
  Matrix linear;
};

// The penalty and constraints on x, other than x >= 0.
struct Penalty {
  // Adds the sum of weights_ij |x_ij|. An infinite weight holds its entry at
  // zero. Empty for none.
  Matrix weights;
  bool unit_diagonal = false;

  static Penalty penalise_off_diagonal(Index p, double lambda,
                                       bool unit_diagonal) {
    if (lambda == 0 && !unit_diagonal) return {};
    Matrix weights = Matrix::Constant(p, p, lambda);
    weights.diagonal().setZero();
    return {weights, unit_diagonal};
  }
  bool is_active() const { return weights.size() > 0; }
  double compute_value(const Matrix& x) const {
    if (!is_active()) return 0;
    return (x.array() == 0).select(0, weights.cwiseProduct(x.cwiseAbs())).sum();
  }
};

// From this many entries, the solvers keep a shorter history, to bound memory.
constexpr Index kLargeIterateSize = 250000;

struct SolverOptions {
  double tolerance = 1e-6;  // on the relative error, and on the relative gap
  int max_iterations = 1000;
  // False allows a result whose zeros and unit diagonal are only approximate.
  bool certify = true;
  bool reports_progress =
      false;  // is this solver's progress that of the whole call?
  // For an approximate gradient, which need not vanish at the least value:
  // proximal Newton has also converged once several trials in a row are within
  // this of the best value.
  double value_resolution = 0;
};

struct Iterate {
  Matrix point;
  double value = 0;  // without the penalty
  Matrix gradient;
};

struct TraceRow {
  double objective;
  double gap;
};

struct Solution {
  Iterate iterate;
  double objective = 0;
  double gap = 0;
  bool converged = false;
  std::vector<TraceRow> trace;
};

inline Iterate evaluate_at(const Quadratic& quadratic, const Matrix& x) {
  const Matrix& linear = quadratic.linear;
  if (x.isZero(0)) return {x, 0, -linear};
  Matrix gradient = quadratic.hessian.apply_to(x) - linear;
  const double value =
      (compute_inner_product(gradient, x) - compute_inner_product(linear, x)) /
      2;
  return {x, value, std::move(gradient)};
}

}  // namespace metaridge

#endif
