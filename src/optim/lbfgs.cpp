#include "optim/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "optim/factor_preconditioner.h"
#include "optim/lbfgs_history.h"
#include "optim/line_search.h"

namespace metaridge {
namespace {

// Calibrated with bench/width.R. They affect the iteration count alone.
constexpr int kNewtonIterations = 12;
constexpr std::size_t kHistoryDepth = 20;
constexpr std::size_t kSurrogateHistoryDepth = 40;
constexpr std::size_t kLargeHistoryDepth = 6;
constexpr int kPreconditionerInterval = 10;
constexpr double kMinRelativeEigenvalue = 1e-4;
constexpr double kFullRankRidge = 0.01;
constexpr double kLowRankRidge = 0.001;
constexpr double kGapFraction = 0.01;
// Below this gap, differences of values are mostly rounding.
constexpr double kTrapezoidGap = 1e-10;

enum class Outcome { stopped, diverging };

// A point is one column: the entries of F, then any profiled parameters.
class FactorLbfgs {
 public:
  // Extends the trace of `solution`, and replaces its iterate.
  FactorLbfgs(Objective& objective, const PsdSubproblemSolver& subproblem,
              Solution& solution, const SolverOptions& options)
      : objective_(objective),
        subproblem_(subproblem),
        solution_(solution),
        options_(options),
        size_(solution.iterate.point.rows()),
        history_(kHistoryDepth) {}

  // `surrogate` may be null, and only detects divergence.
  Outcome minimise_objective(const FactorSurrogate* surrogate) {
    start_from_solution(kMinRelativeEigenvalue);
    const auto evaluate_at = [&](const Matrix& point) -> Iterate {
      trial_ = evaluate_objective(point);
      return {
          point, trial_.value,
          2 * compute_product(trial_.gradient, get_factor(point)).reshaped()};
    };
    current_ = evaluate_at(current_.point);
    if (!std::isfinite(current_.value)) return Outcome::stopped;
    const auto accept_trial = [&](bool should_update) {
      solution_.iterate = std::move(trial_);
      if (objective_.accept_point() || should_update) update_preconditioner();
    };
    accept_trial(true);
    for (int iteration = 1; iteration <= options_.max_iterations; ++iteration) {
      const bool should_update = iteration % kPreconditionerInterval == 0;
      if (!take_step(evaluate_at, [&] { accept_trial(should_update); })) break;
      if (surrogate != nullptr && surrogate->is_diverging(solution_.iterate))
        return Outcome::diverging;
    }
    return Outcome::stopped;
  }

  // Alternates runs of steps on the surrogate with one exact evaluation, for as
  // long as the surrogate predicts the objective's decrease.
  Outcome minimise_surrogate(FactorSurrogate& surrogate) {
    constexpr int kFirstInterval = 4;
    constexpr int kMaxInterval = 60;
    constexpr int kMaxMispredictions = 2;
    constexpr double kMinGainRatio = 0.4;
    // The surrogate's own error shows once the gap has fallen so far.
    constexpr double kMinGapRatio = 1e-5;
    surrogate_ = &surrogate;
    start_from_solution(0);
    const std::size_t last = solution_.trace.size() + options_.max_iterations;
    int misprediction_count = 0;
    for (int interval = kFirstInterval;;) {
      if (surrogate.is_diverging(solution_.iterate)) return Outcome::diverging;
      if (misprediction_count >= kMaxMispredictions) return Outcome::stopped;
      expand_surrogate();
      interval = std::min(interval + 1 + interval / 4, kMaxInterval);
      const std::size_t first = solution_.trace.size();
      while (
          solution_.trace.size() < std::min(first + interval, last) &&
          take_step([&](const Matrix& x) { return surrogate.evaluate_at(x); },
                    [] {}) &&
          gap_ > kMinGapRatio * solution_.trace[first].gap) {
      }
      if (solution_.trace.size() == first) return Outcome::stopped;
      trial_ = evaluate_objective(current_.point);
      const double previous = solution_.iterate.value;
      const double gain =
          previous - trial_.value + kGramRounding * std::abs(previous);
      if (!(gain >= 0)) {
        solution_.trace.resize(first);
        return Outcome::stopped;
      }
      if (gain < kMinGainRatio * (previous - current_.value - offset_))
        ++misprediction_count;
      // Of this run, only the last value is the objective's.
      solution_.trace.back().objective = trial_.value;
      solution_.iterate = std::move(trial_);
      objective_.accept_point();
    }
  }

 private:
  ConstView get_factor(const Matrix& point) const {
    return {point.data(), size_, rank_};
  }

  std::size_t get_history_depth() const {
    if (size_ * rank_ > kLargeIterateSize) return kLargeHistoryDepth;
    return surrogate_ == nullptr ? kHistoryDepth : kSurrogateHistoryDepth;
  }

  const PreconditioningBasis& get_basis() const {
    return subproblem_.get_hessian()->get_preconditioner();
  }

  Iterate evaluate_objective(const Matrix& point) {
    return objective_.evaluate_at(compute_symmetric_product(
        get_factor(point), get_factor(point), Transpose::right));
  }

  // A zero column of F is a stationary point. Eigenvalues are raised to
  // `min_fraction` of their mean or, if that is 0, the zero ones are dropped.
  void start_from_solution(double min_fraction) {
    const Eigendecomposition parts = compute_eigendecomposition(
        get_basis().transform_point(solution_.iterate.point));
    const double mean = parts.values.mean();
    const Matrix factor = compute_product(
        get_basis().basis,
        parts.compose_factor((parts.values.array() > kRankTolerance * mean)
                                 .select(parts.values, 0)
                                 .cwiseMax(min_fraction * mean)));
    rank_ = factor.cols();
    current_.point = factor.reshaped();
    history_ = LbfgsHistory(get_history_depth());
  }

  void update_preconditioner() {
    preconditioner_.emplace(
        get_basis(), as_eigen_map(get_factor(current_.point)),
        solution_.iterate.gradient,
        surrogate_ == nullptr ? kFullRankRidge : kLowRankRidge);
  }

  // At the accepted point, with the rank that its gradient suggests.
  void expand_surrogate() {
    update_preconditioner();
    const Matrix factor = as_eigen_map(get_factor(current_.point));
    const Vector profiled = surrogate_->expand_at(factor);
    current_.point.resize(factor.size() + profiled.size(), 1);
    current_.point << factor.reshaped(), profiled;
    const auto change = preconditioner_->propose_rank_change();
    const Index kept = change.rotation.cols();
    if (kept < rank_ || change.columns.cols() > 0) {
      const auto map_point = [&](const Matrix& point) {
        Matrix out = Matrix::Zero(
            size_ * kept + change.columns.size() + profiled.size(), 1);
        multiply_into({out.data(), size_, kept}, get_factor(point),
                      change.rotation);
        out.bottomRows(profiled.size()) = point.bottomRows(profiled.size());
        return out;
      };
      history_.transform_entries(map_point);
      current_.point = map_point(current_.point);
      current_.point.middleRows(size_ * kept, change.columns.size()) =
          change.columns.reshaped();
      rank_ = kept + change.columns.cols();
      history_.set_depth(get_history_depth());
      update_preconditioner();
    }
    current_ = surrogate_->evaluate_at(current_.point);
    offset_ = solution_.iterate.value - current_.value;
  }

  Matrix precondition_gradient(const Matrix& gradient) const {
    Matrix out(gradient.rows(), 1);
    out.topRows(size_ * rank_) =
        (*preconditioner_)(as_eigen_map(get_factor(gradient))).reshaped();
    if (const Index count = gradient.rows() - size_ * rank_; count > 0) {
      out.bottomRows(count) =
          surrogate_->precondition_profiled(gradient.bottomRows(count));
    }
    return out;
  }

  // One step with a backtracking line search. Returns false, without a step, at
  // the tolerance or if no step lowers the value.
  template <typename Evaluate, typename Accept>
  bool take_step(const Evaluate& evaluate_at, const Accept& accept_step) {
    const auto precondition = [&](const Matrix& gradient) {
      return precondition_gradient(gradient);
    };
    const Matrix step = -history_.solve_system(current_.gradient, precondition);
    const double decrement = -compute_inner_product(current_.gradient, step);
    if (!std::isfinite(decrement)) return false;
    gap_ = decrement / preconditioner_->get_squared_norm();
    const double fraction = surrogate_ == nullptr ? kGapFraction : 1;
    if (gap_ < fraction * options_.tolerance * options_.tolerance) return false;
    Iterate next;
    const double length = search_step_length(
        decrement, gap_ < kTrapezoidGap,
        [&](double trial_length) {
          next = evaluate_at(current_.point + trial_length * step);
          return next.value - current_.value;
        },
        [&] { return compute_inner_product(next.gradient, step); });
    if (length == 0) return false;
    Matrix gradient_change = next.gradient - current_.gradient;
    current_ = std::move(next);
    accept_step();
    history_.add_entry(length * step, std::move(gradient_change), precondition);
    solution_.trace.push_back({current_.value + offset_, gap_});
    if (options_.reports_progress && gap_ < 1)
      report_progress(std::log(gap_) / (2 * std::log(options_.tolerance)));
    return true;
  }

  Objective& objective_;
  const PsdSubproblemSolver& subproblem_;
  Solution& solution_;
  const SolverOptions& options_;
  FactorSurrogate* surrogate_ = nullptr;
  Index size_;
  Index rank_ = 0;
  Iterate current_;    // in F
  Iterate trial_;      // the last evaluation of the objective, in x
  double offset_ = 0;  // from the surrogate's value to the objective's
  double gap_ = kInfinity;
  std::optional<FactorPreconditioner> preconditioner_;
  LbfgsHistory history_;
};

}  // namespace

Solution minimise_with_lbfgs_fallback(Objective& objective,
                                      const PsdSubproblemSolver& subproblem,
                                      Iterate start,
                                      const SolverOptions& options,
                                      FactorSurrogate* surrogate) {
  constexpr int kIterationsBeforeSurrogate = 2;
  SolverOptions newton_options = options;
  newton_options.max_iterations = std::min(
      options.max_iterations,
      surrogate == nullptr ? kNewtonIterations : kIterationsBeforeSurrogate);
  Solution solution =
      minimise_proximal_newton(objective, std::move(start), newton_options);
  newton_options.max_iterations =
      std::min(options.max_iterations, kNewtonIterations);
  SolverOptions lbfgs_options = options;
  lbfgs_options.max_iterations -= 2 * kNewtonIterations;
  bool uses_surrogate = surrogate != nullptr;
  while (!solution.converged && lbfgs_options.max_iterations > 0) {
    const std::size_t before = solution.trace.size();
    FactorLbfgs lbfgs(objective, subproblem, solution, lbfgs_options);
    if (!solution.iterate.point.isZero(0) &&
        (uses_surrogate
             ? lbfgs.minimise_surrogate(*surrogate)
             : lbfgs.minimise_objective(surrogate)) == Outcome::diverging)
      break;
    uses_surrogate = false;
    std::vector<TraceRow> trace = std::move(solution.trace);
    lbfgs_options.max_iterations -=
        kNewtonIterations + static_cast<int>(trace.size() - before);
    solution = minimise_proximal_newton(objective, std::move(solution.iterate),
                                        newton_options);
    solution.trace.insert(solution.trace.begin(), trace.begin(), trace.end());
  }
  return solution;
}

}  // namespace metaridge
