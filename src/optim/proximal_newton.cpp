#include "optim/proximal_newton.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "optim/anderson.h"

namespace metaridge {
namespace {

// Calibrated with bench/solvers.R and bench/width.R. They affect the iteration
// count, not the optimum.
constexpr Index kAndersonDepth = 12;
constexpr Index kLargeAndersonDepth = 5;
// An exact model's iterations are long runs of its own solver.
constexpr int kMaxStalledExactIterations = 15;
constexpr int kMaxStalledIterations = 100;
constexpr int kMaxFlatTrials = 3;
constexpr int kMaxExactInnerIterations = 2000;
constexpr int kMaxInnerIterations = 200;
// Forcing terms of the inexact Newton method.
constexpr double kForcingTerm = 0.03;
constexpr double kFinalForcingTerm = 0.01;
constexpr double kInnerToleranceFraction = 0.1;
// A step is accepted if its curvature is below twice this times the model's.
constexpr double kSufficientDecrease = 0.75;
constexpr double kMinDampingGrowth = 2;
constexpr double kMaxDampingGrowth = 8;
constexpr double kMinCurvatureRatio = 0.02;
constexpr double kInitialConvergenceRate = 0.1;
// An iteration makes progress if the error falls to this fraction, or the
// objective by that relative amount.
constexpr double kErrorProgress = 0.95;
constexpr double kObjectiveProgress = 1e-7;
// Below this relative squared step, differences of values are mostly rounding.
constexpr double kTrapezoidThreshold = 1e-8;

class ProximalNewton {
 public:
  ProximalNewton(Objective& objective, Iterate start,
                 const SolverOptions& options)
      : objective_(objective),
        options_(options),
        history_(start.point.size() > kLargeIterateSize ? kLargeAndersonDepth
                                                        : kAndersonDepth) {
    best_.iterate = std::move(start);
    best_.gap = kInfinity;
    // A start that is already optimal must not be left to rounding.
    squared_norm_ =
        objective.get_local_model().compute_squared_norm(best_.iterate.point);
    restart_from_best();
  }

  Solution run_iterations() {
    for (int iteration = 1;; ++iteration) {
      const int max_stalled_iterations = objective_.is_exact()
                                             ? kMaxStalledExactIterations
                                             : kMaxStalledIterations;
      const bool is_last = iteration >= options_.max_iterations ||
                           stalled_iteration_count_ >= max_stalled_iterations;
      if (is_last) restart_from_best();
      take_step(is_last);
      if (flat_trial_count_ >= kMaxFlatTrials) {
        best_.converged = true;
        best_.gap =
            std::min(best_.gap, options_.value_resolution / squared_norm_);
      }
      if (options_.reports_progress && min_error_ < 1) {
        report_progress(std::log(min_error_) / std::log(options_.tolerance));
      }
      if (best_.converged || is_last) return std::move(best_);
    }
  }

 private:
  void restart_from_best() {
    expansion_point_ = best_.iterate;
    extrapolated_ = false;
  }

  SubproblemAccuracy choose_accuracy(bool is_last) const {
    const double tolerance = options_.tolerance;
    const bool exact = objective_.is_exact();
    const bool finishing = exact || is_last || error_ * rate_ < 2 * tolerance;
    return {exact       ? 0
            : finishing ? kFinalForcingTerm
                        : kForcingTerm,
            kInnerToleranceFraction * tolerance, finishing && options_.certify,
            std::min(options_.max_iterations,
                     exact ? kMaxExactInnerIterations : kMaxInnerIterations)};
  }

  void take_step(bool is_last) {
    LocalModel& model = objective_.get_local_model();
    const Proposal proposal =
        model.propose_step(expansion_point_.point, expansion_point_.gradient,
                           damping_, choose_accuracy(is_last));
    Iterate next = objective_.evaluate_at(proposal.point);
    ++stalled_iteration_count_;

    const Iterate& best = best_.iterate;
    const bool is_flat =
        std::abs(next.value - best.value) < options_.value_resolution;
    flat_trial_count_ = is_flat ? flat_trial_count_ + 1 : 0;
    const Matrix step = next.point - best.point;
    const double squared_hessian_norm = model.compute_squared_norm(step);
    const double slope = compute_inner_product(best.gradient, step);
    const double directional_curvature =
        compute_inner_product(next.gradient, step) - slope;
    // Near the optimum, the trapezoid rule is more exact than a difference of
    // values.
    const double change =
        squared_hessian_norm < kTrapezoidThreshold * squared_norm_
            ? slope + directional_curvature / 2
            : next.value - best.value;
    const double penalty = proposal.penalty - proposal.slack;
    const double rounding = kSumRounding * squared_norm_;
    const bool is_lower = change + penalty - penalty_ <= rounding;
    const bool is_as_modelled =
        change <= slope +
                      kSufficientDecrease * damping_ * squared_hessian_norm +
                      rounding;
    const double ratio = squared_hessian_norm > 0
                             ? directional_curvature / squared_hessian_norm
                             : 1;
    if (!(is_lower || (is_as_modelled && !extrapolated_)) &&
        !(is_last && !feasible_ && std::isfinite(next.value))) {
      return reject_step(ratio);
    }
    penalty_ = penalty;
    feasible_ = proposal.feasible;
    ratios_[best_.trace.size() % ratios_.size()] = ratio;
    if (!extrapolated_) damping_ = std::max(1.0, std::min(damping_, ratio));
    if (objective_.accept_point()) {
      history_.clear_history();
      damping_ = std::max(1.0, damping_ / 2);
    }
    best_.iterate = std::move(next);
    record_iteration(proposal);
  }

  void reject_step(double ratio) {
    if (!extrapolated_) {
      damping_ = std::isfinite(ratio)
                     ? std::clamp(ratio, kMinDampingGrowth * damping_,
                                  kMaxDampingGrowth * damping_)
                     : kMaxDampingGrowth * damping_;
    } else {
      history_.clear_history();
    }
    restart_from_best();
  }

  void record_iteration(const Proposal& proposal) {
    const Iterate& best = best_.iterate;
    const Matrix residual = best.gradient + proposal.subgradient;
    const OptimalityEstimate estimate =
        objective_.get_local_model().assess_optimality(best.point, residual);
    // Where H is flatter than its model, the model understates the error.
    const double curvature_ratio =
        objective_.is_exact()
            ? 1
            : std::clamp(*std::min_element(ratios_.begin(), ratios_.end()),
                         kMinCurvatureRatio, 1.0);
    const double error = estimate.error / curvature_ratio;
    rate_ = std::isfinite(error_) ? std::min(error / error_, 1.0)
                                  : kInitialConvergenceRate;
    error_ = error;
    squared_norm_ = estimate.size;
    best_.objective = best.value + proposal.penalty;
    best_.gap = (2 * std::max(proposal.slack, 0.0) +
                 estimate.squared_hessian_norm / curvature_ratio) /
                estimate.size;
    best_.trace.push_back({best_.objective, best_.gap});
    best_.converged = error <= options_.tolerance &&
                      best_.gap <= options_.tolerance &&
                      (feasible_ || !options_.certify);
    if (error < kErrorProgress * min_error_ ||
        best_.objective < objective_threshold_) {
      min_error_ = std::min(min_error_, error);
      objective_threshold_ =
          best_.objective - kObjectiveProgress * squared_norm_;
      stalled_iteration_count_ = 0;
    }
    if (best_.converged || objective_.is_exact()) return restart_from_best();

    // The gradient is (nearly) affine, so it is extrapolated with the point.
    const Index width = best.point.cols();
    Matrix pair(best.point.rows(), 2 * width);
    pair << best.point, best.gradient;
    history_.add_entry(pair, residual, estimate.correction);
    history_.combine_iterates(pair);
    expansion_point_ = {pair.leftCols(width), 0, pair.rightCols(width)};
    extrapolated_ = history_.get_size() > 1;
  }

  Objective& objective_;
  const SolverOptions& options_;
  Anderson history_;
  Solution best_;
  Iterate expansion_point_;
  bool extrapolated_ = false;
  bool feasible_ = false;
  // Of the best point, less its slack. Unknown at the start, so that the first
  // step must be as modelled.
  double penalty_ = -kInfinity;
  double damping_ = 1;
  double squared_norm_ = 0;
  double error_ = kInfinity;
  double rate_ = 1;
  std::array<double, 3> ratios_ = {1, 1, 1};  // of true to modelled curvature
  double min_error_ = kInfinity;
  double objective_threshold_ = kInfinity;
  int stalled_iteration_count_ = 0;
  int flat_trial_count_ = 0;
};

}  // namespace

Solution minimise_proximal_newton(Objective& objective, Iterate start,
                                  const SolverOptions& options) {
  return ProximalNewton(objective, std::move(start), options).run_iterations();
}

}  // namespace metaridge
