#include "optim/nonnegative_qp.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

// Block pivots allowed without progress, as in Judice and Pires's method.
constexpr int kMaxBlockPivots = 3;
constexpr double kRelativeRidge = 1e-7;

}  // namespace

// Block principal pivoting: swap every index that violates an optimality
// condition, or only the last one when that stops helping, which cannot cycle.
Vector solve_nonnegative_qp(const Matrix& m, const Vector& c,
                            Vector unbounded_mask) {
  const Index size = c.size();
  if (unbounded_mask.size() == 0) unbounded_mask.setZero(size);
  const auto is_bounded = unbounded_mask.array() == 0;
  const Vector unit = compute_unit_scale(m);
  const double rounding =
      kRankTolerance * c.cwiseProduct(unit).cwiseAbs().maxCoeff();
  Vector free = (c.array() > 0 || !is_bounded).cast<double>();
  Vector x = Vector::Zero(size);
  Index min_violation_count = size + 1;
  int block_pivots_left = kMaxBlockPivots;
  for (Index round = 0; round < 100 + 10 * size; ++round) {
    check_interrupt();
    Matrix factor = scale_symmetric(m, free);
    factor.diagonal().array() += 1 - free.array();
    if (!get_kernels().factorise_cholesky(factor)) break;
    x = c.cwiseProduct(free);
    get_kernels().solve_cholesky(factor, x);
    const Vector gradient = (compute_product(m, x) - c).cwiseProduct(unit);
    Vector violated = ((is_bounded && x.array() < 0) ||
                       (free.array() == 0 && gradient.array() < -rounding))
                          .cast<double>();
    const auto count = static_cast<Index>(violated.sum());
    if (count == 0) break;
    if (count < min_violation_count) {
      min_violation_count = count;
      block_pivots_left = kMaxBlockPivots;
    } else if (--block_pivots_left < 0) {
      Index last = size - 1;
      while (violated[last] == 0) --last;
      violated = Vector::Unit(size, last);
    }
    free = (free - violated).cwiseAbs();
  }
  return is_bounded.select(x.cwiseMax(0), x);
}

void NonnegativeQpSolver::set_hessian(const Matrix& curvature,
                                      Vector unbounded_mask) {
  unbounded_mask_ = std::move(unbounded_mask);
  // The ridge separates equal columns, and holds a zero column at zero.
  hessian_ = curvature;
  const auto diagonal = curvature.diagonal().array();
  hessian_.diagonal() =
      (diagonal > 0).select(diagonal * (1 + kRelativeRidge), 1.0);
  const Matrix root = compute_inverse_factor(hessian_, kRankTolerance);
  inverse_ = compute_symmetric_product(root, root, Transpose::left);
}

Proposal NonnegativeQpSolver::propose_step(
    const Matrix& x, const Matrix& g, double damping,
    const SubproblemAccuracy& /*accuracy*/) {
  const Vector linear = compute_product(hessian_, x) - g / damping;
  const Vector point = solve_nonnegative_qp(hessian_, linear, unbounded_mask_);
  const Vector gradient = damping * (compute_product(hessian_, point) - linear);
  return {point, (point.array() != 0).select(0, -gradient.cwiseMax(0))};
}

OptimalityEstimate NonnegativeQpSolver::assess_optimality(
    const Matrix& x, const Matrix& residual) const {
  const Matrix correction = compute_product(inverse_, residual);
  const double squared =
      std::max(compute_inner_product(residual, correction), 0.0);
  const double size = std::max(compute_squared_norm(x), 1.0);
  return {correction, squared, size, std::sqrt(squared / size)};
}

double NonnegativeQpSolver::compute_squared_norm(const Matrix& step) const {
  return compute_inner_product(step, compute_product(hessian_, step));
}

}  // namespace metaridge
