#include "estimators/moment/moment_problem.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optim/riemannian/newton.h"
#include "passes/gram.h"
#include "passes/score_outer_products.h"
#include "passes/stage_one_variances.h"
#include "runtime/error.h"

namespace metaridge {
namespace {

// Stage one of (20), corrected for noise. The weights depend on the estimate.
Vector estimate_stage_one_diagonal(const TaskSet& tasks, double sigma2) {
  constexpr int kMaxRounds = 200;
  constexpr int kUndampedRounds = 20;
  constexpr double kTolerance = 1e-9;
  const Index p = tasks.get_statistics().random_count;
  Vector variances = Vector::Zero(p);
  for (int round = 0; round < kMaxRounds; ++round) {
    const auto sums = tasks.run_pass(StageOneVariancesPass{variances, sigma2});
    if (sums.weight_sum.isZero(0)) throw EstimationError("empty_stage", {1});
    const Vector next =
        sums.weighted_sum.cwiseQuotient(sums.weight_sum).cwiseMax(0);
    const bool is_converged =
        ((next - variances).array().abs() <= kTolerance * next.array()).all();
    // Averaging ends the rare cycle between two values.
    variances = round < kUndampedRounds ? next : Vector((next + variances) / 2);
    if (is_converged || sigma2 == 0) break;
  }
  return static_cast<double>(p) * variances;
}

}  // namespace

void check_stage_one(const TaskStatistics& statistics, int stage_one_count) {
  const std::vector<double> counts = {static_cast<double>(stage_one_count),
                                      statistics.full_rank_count,
                                      statistics.task_count};
  if (stage_one_count > statistics.full_rank_count)
    throw EstimationError("few_full_rank", counts);
  if (stage_one_count >= statistics.task_count)
    throw EstimationError("no_stage_two", counts);
}

MomentProblem::MomentProblem(const ReducedTasks& tasks,
                             const TaskSelection& selection, double sigma2,
                             const EstimatorOptions& options)
    : tasks_(tasks.select_tasks(selection)),
      options_(options),
      sigma2_(sigma2),
      stage_one_count_(selection.stage_one_count) {
  const Index size = tasks.get_statistics().random_count;
  const auto p = static_cast<double>(size);
  GramPass::Result sums = tasks_.run_pass(GramPass());
  if (sums.task_count == 0) throw EstimationError("empty_stage", {2});
  constant_ = (sums.sum_of_fourth_powers - 2 * sigma2 * sums.sum_of_squares +
               sigma2 * sigma2 * sums.row_count) /
              sums.task_count;
  Matrix linear = 2 / (p * sums.task_count) *
                  (tasks_.run_pass(ScoreOuterProductsPass{Vector::Zero(size)}) -
                   sigma2 * sums.gram);
  if (stage_one_count_ > 0) {
    diagonal_ = estimate_stage_one_diagonal(tasks_, sigma2);
    map_ = compute_psd_factor(diagonal_.asDiagonal());
    if (map_.cols() == 0) return;
    linear = compute_transposed_sandwich(map_, linear);
  }
  last_ = {Matrix::Zero(linear.rows(), linear.rows()), 0, -linear};
  hessian_.emplace(tasks_, std::move(sums.gram), options.hessian,
                   2 / (p * p * sums.task_count), map_);
  quadratic_.emplace(Quadratic{*hessian_, std::move(linear)});
  solver_.emplace(*quadratic_, hessian_->estimate_product_flops());
}

Penalty MomentProblem::make_penalty(double lambda) const {
  return Penalty::penalise_off_diagonal(last_.point.rows(), lambda,
                                        stage_one_count_ > 0);
}

Matrix MomentProblem::convert_to_omega(const Matrix& x) const {
  if (stage_one_count_ == 0) return x;
  Matrix omega = compute_sandwich(map_, x);
  omega.diagonal() = diagonal_;
  return omega;
}

MomentFit MomentProblem::solve_at(double lambda, const SolverOptions& solver) {
  MomentFit fit;
  fit.sigma2 = sigma2_;
  fit.lambda = lambda;
  fit.stage_one_count = stage_one_count_;
  fit.objective = constant_;
  if (!quadratic_) {
    fit.omega = diagonal_.asDiagonal();
    fit.trace = {{constant_, 0}};
    fit.passes = tasks_.get_pass_count();
    return fit;
  }
  const Penalty penalty = make_penalty(lambda);
  Solution solution;
  if (options_.is_riemannian) {
    const bool mapped = stage_one_count_ > 0 && options_.start.size() > 0;
    solution = minimise_on_manifold(
        *quadratic_, penalty,
        mapped ? compute_transposed_sandwich(map_, options_.start)
               : options_.start,
        solver);
  } else {
    solution = solver_->minimise_objective(penalty, std::move(last_), solver);
  }
  last_ = std::move(solution.iterate);
  fit.omega = convert_to_omega(last_.point);
  fit.objective += solution.objective;
  fit.gap = solution.gap;
  fit.converged = solution.converged;
  fit.identified = hessian_->is_identified();
  fit.passes = tasks_.get_pass_count();
  fit.trace = std::move(solution.trace);
  for (TraceRow& row : fit.trace) row.objective += constant_;
  return fit;
}

Matrix MomentProblem::approximate_omega(double lambda,
                                        const SolverOptions& solver) {
  if (!quadratic_) return diagonal_.asDiagonal();
  return convert_to_omega(
      solver_->approximate_minimiser(make_penalty(lambda), last_, solver));
}

// At the best diagonal matrix, lambda must bound every other entry of the
// gradient. Between two zero variances the cone's multiplier absorbs a part of
// it.
double MomentProblem::compute_largest_lambda() {
  if (!quadratic_) return 0;
  solve_at(kInfinity, options_.solver);
  const Matrix& gradient = last_.gradient;
  const Vector cone_bound =
      stage_one_count_ > 0
          ? Vector::Zero(gradient.rows())
          : Vector(gradient.diagonal().cwiseMax(0).cwiseSqrt());
  Matrix violation = gradient.cwiseAbs() -
                     compute_product(cone_bound, cone_bound, Transpose::right);
  violation.diagonal().setZero();
  return violation.maxCoeff() * (1 + 100 * options_.solver.tolerance);
}

}  // namespace metaridge
