#include "optim/quadratic_solver.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

// Calibrated with bench/tuning.R. They affect the time alone. A solution by
// ADMM takes about so many products with H and so many p^3 flops, which are
// far more if the optimum is sparse.
constexpr double kAdmmProducts = 12;
constexpr double kDenseAdmmCost = 1e4;
constexpr double kSparseAdmmCost = 3e4;
constexpr double kMaxSparseFraction = 0.25;
// An entrywise step takes one product and so many p^3 flops. The steps number
// a multiple of the root of the condition number of H on the support.
constexpr double kEntrywiseStepCost = 60;
constexpr double kStepsPerRootCondition = 10;
constexpr double kMaxEntrywiseSteps = 400;
constexpr double kMaxCostOverrun = 2;
// The step that follows the last gradient reduces the error about so much.
constexpr double kLastStepGain = 5;
constexpr double kLastStepForcing = 0.1;

}  // namespace

QuadraticSolver::QuadraticSolver(const Quadratic& quadratic,
                                 double operator_flops)
    : quadratic_(quadratic),
      product_cost_(operator_flops /
                    std::pow(static_cast<double>(quadratic.linear.rows()), 3)) {
  const auto hessian = quadratic.hessian.get_hessian();
  if (quadratic.hessian.is_exact() || hessian->is_singular()) return;
  const Vector& values = hessian->get_preconditioner().values;
  gram_condition_ = values.maxCoeff() / values.minCoeff();
  squared_correlation_sum_ = values.cwiseAbs2().mean();
  if (!is_admm_cheaper()) entrywise_.emplace(*hessian);
}

Solution QuadraticSolver::minimise_objective(const Penalty& penalty,
                                             Iterate start,
                                             const SolverOptions& options) {
  if (!penalty.is_active()) entrywise_.reset();
  subproblem_.set_penalty(penalty);
  step_count_ = 0;
  update_model();
  if (entrywise_) {
    entrywise_->set_penalty(penalty);
    if (start.point.isZero(0))
      start = evaluate_at(entrywise_->fit_identity(quadratic_.linear));
  }
  Solution solution =
      minimise_proximal_newton(*this, std::move(start), options);
  if (solution.converged || !entrywise_ ||
      step_count_ >= options.max_iterations)
    return solution;
  // The entrywise steps have stalled.
  entrywise_.reset();
  SolverOptions remaining = options;
  remaining.max_iterations -= step_count_;
  const std::vector<TraceRow> trace = std::move(solution.trace);
  solution =
      minimise_objective(penalty, std::move(solution.iterate), remaining);
  solution.trace.insert(solution.trace.begin(), trace.begin(), trace.end());
  return solution;
}

Matrix QuadraticSolver::approximate_minimiser(const Penalty& penalty,
                                              Iterate& iterate,
                                              SolverOptions options) {
  options.certify = false;
  const double tolerance = options.tolerance;
  if (entrywise_ && penalty.is_active()) {
    options.tolerance = kLastStepGain * tolerance;
    iterate = minimise_objective(penalty, std::move(iterate), options).iterate;
    if (entrywise_) {
      return entrywise_
          ->propose_step(
              iterate.point, iterate.gradient, entrywise_->get_damping(),
              {kLastStepForcing, tolerance, false, options.max_iterations})
          .point;
    }
  }
  // A step on an exact model is solved to a fraction of the tolerance.
  options.tolerance =
      quadratic_.hessian.is_exact() ? kLastStepGain * tolerance : tolerance;
  iterate = minimise_objective(penalty, std::move(iterate), options).iterate;
  return iterate.point;
}

Iterate QuadraticSolver::evaluate_at(const Matrix& x) {
  ++step_count_;
  is_sparse_ = static_cast<double>((x.array() != 0).count()) <
               kMaxSparseFraction * static_cast<double>(x.size());
  return metaridge::evaluate_at(quadratic_, x);
}

bool QuadraticSolver::accept_point() {
  if (entrywise_ && (!entrywise_->is_step_accurate() || is_admm_cheaper()))
    entrywise_.reset();
  return update_model();
}

// On all matrices, the root of the condition number of H is about the condition
// number of S. On sparse ones, it grows as the squared correlations of a
// column.
bool QuadraticSolver::is_admm_cheaper() const {
  const double admm_cost = kAdmmProducts * product_cost_ +
                           (is_sparse_ ? kSparseAdmmCost : kDenseAdmmCost);
  const double break_even_steps =
      admm_cost / (product_cost_ + kEntrywiseStepCost);
  return kStepsPerRootCondition *
                 (is_sparse_ ? squared_correlation_sum_ : gram_condition_) >
             break_even_steps ||
         step_count_ >
             std::min(kMaxEntrywiseSteps, kMaxCostOverrun * break_even_steps);
}

LocalModel& QuadraticSolver::get_local_model() {
  if (entrywise_) return *entrywise_;
  return subproblem_;
}

bool QuadraticSolver::update_model() {
  std::shared_ptr<const HessianApproximation> latest =
      quadratic_.hessian.get_hessian();
  is_exact_ = quadratic_.hessian.is_exact();
  if (is_exact_) entrywise_.reset();
  if (entrywise_) return false;
  if (latest.get() == subproblem_.get_hessian()) return false;
  subproblem_.set_hessian(std::move(latest));
  return true;
}

}  // namespace metaridge
