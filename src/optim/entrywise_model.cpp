#include "optim/entrywise_model.h"

#include <algorithm>
#include <cmath>

namespace metaridge {

EntrywiseModel::EntrywiseModel(const HessianApproximation& hessian)
    : scale_(hessian.get_preconditioner().scale),
      dual_{Matrix(scale_.size(), 0), {}} {
  const auto p = static_cast<double>(scale_.size());
  const Matrix identity = hessian.get_preconditioner().values.asDiagonal();
  trace_weight_ = std::max(
      (compute_inner_product(identity, hessian.apply_to(identity)) - p) /
          (p * p),
      0.0);
}

Matrix EntrywiseModel::fit_identity(const Matrix& linear) const {
  if (penalty_.unit_diagonal)
    return Matrix::Identity(linear.rows(), linear.rows());
  const Vector diagonal = scale_.cwiseAbs2();
  const auto p = static_cast<double>(diagonal.size());
  const double multiple = std::max(linear.diagonal().dot(diagonal), 0.0) /
                          (p + trace_weight_ * p * p);
  return (multiple * diagonal).asDiagonal();
}

Proposal EntrywiseModel::propose_step(const Matrix& x, const Matrix& g,
                                      double damping,
                                      const SubproblemAccuracy& accuracy) {
  dual_.factor *= std::sqrt(damping_ / damping);
  damping_ = damping;
  const Vector inverse_scale = scale_.cwiseInverse();
  const Matrix start = scale_symmetric(x, inverse_scale);
  const Matrix slope = scale_symmetric(g, scale_) / damping;
  SparseProjectionProblem problem = {
      start - slope, scale_symmetric(penalty_.weights, scale_) / damping};
  if (penalty_.unit_diagonal) {
    problem.fixed_diagonal = inverse_scale.cwiseAbs2();
  } else {
    problem.trace_weight = trace_weight_;
    problem.target.diagonal().array() += trace_weight_ * start.trace();
  }
  min_norm_ = compute_min_norm(problem.target, slope, damping);
  SubproblemAccuracy damped_accuracy = accuracy;
  damped_accuracy.tolerance /= damping;
  const SparseProjection projection =
      project_with_penalty(problem, start, min_norm_, damped_accuracy, dual_);
  is_step_accurate_ = projection.converged;
  entry_multiplier_ = damping * projection.entry_multiplier;
  Proposal out = {
      scale_symmetric(projection.point, scale_),
      scale_symmetric(entry_multiplier_ - damping * projection.cone_multiplier,
                      inverse_scale),
      0, damping * projection.slack, accuracy.feasible};
  if (penalty_.unit_diagonal) out.point.diagonal().setOnes();
  out.penalty = penalty_.compute_value(out.point);
  return out;
}

Matrix EntrywiseModel::solve_system(Matrix slope) const {
  if (penalty_.unit_diagonal) return slope;
  slope.diagonal().array() -=
      trace_weight_ * slope.trace() /
      (1 + trace_weight_ * static_cast<double>(scale_.size()));
  return slope;
}

// Where x is zero, U is not unique. The error is judged with the U that leaves
// the least residual.
OptimalityEstimate EntrywiseModel::assess_optimality(
    const Matrix& x, const Matrix& residual) const {
  const Matrix slope = scale_symmetric(residual, scale_);
  const Matrix smooth = slope - entry_multiplier_;
  const Matrix limit = scale_symmetric(penalty_.weights, scale_);
  Matrix least =
      (x.array() == 0)
          .select(smooth - smooth.cwiseMin(limit).cwiseMax(-limit), slope);
  if (penalty_.unit_diagonal) {
    least.diagonal().setZero();
  } else {
    least.diagonal() =
        (x.diagonal().array() == 0)
            .select(smooth.diagonal().cwiseMin(0), slope.diagonal());
  }
  const double squared_hessian_norm =
      std::max(compute_inner_product(least, solve_system(least)), 0.0);
  const double floor = min_norm_ * min_norm_;
  const double squared_entries =
      scale_symmetric(x, scale_.cwiseInverse()).squaredNorm();
  return {scale_symmetric(solve_system(slope), scale_), squared_hessian_norm,
          std::max(compute_squared_norm(x), floor),
          std::sqrt(squared_hessian_norm / std::max(squared_entries, floor))};
}

double EntrywiseModel::compute_squared_norm(const Matrix& step) const {
  const Matrix scaled = scale_symmetric(step, scale_.cwiseInverse());
  return scaled.squaredNorm() + trace_weight_ * std::pow(scaled.trace(), 2);
}

}  // namespace metaridge
