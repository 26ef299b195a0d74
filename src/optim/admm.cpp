#include "optim/admm.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optim/anderson.h"
#include "optim/sparse_projection.h"

namespace metaridge {
namespace {

// Over-relaxation, in the customary range of 1.5 to 1.8.
constexpr double kRelaxation = 1.6;
// Calibrated with bench/solvers.R. They affect the iteration count alone.
constexpr double kMaxStepFactor = 10;
constexpr double kMinStepSize = 1e-9;
constexpr double kMaxStepSize = 1e6;
constexpr double kMinLogStepChange = 0.4;
constexpr int kAdaptationInterval = 8;
constexpr int kMaxCheckInterval = 16;
constexpr double kMaxCheckFactor = 0.7;
constexpr double kCheckMargin = 1.5;
constexpr Index kAdmmAndersonDepth = 8;
constexpr Index kMaxDeepHistorySize = 400;
constexpr double kMaxEntryWeight = 1e6;

// Moves a step size halfway, in logarithms, to the ratio at which its copy and
// its multiplier have changed equally.
double balance_step_size(double step, double multiplier_change,
                         double copy_change) {
  if (multiplier_change == 0 && copy_change == 0) return step;
  const double factor = std::sqrt(multiplier_change / (step * copy_change));
  return std::clamp(
      step * std::clamp(factor, 1 / kMaxStepFactor, kMaxStepFactor),
      kMinStepSize, kMaxStepSize);
}

}  // namespace

double compute_min_norm(const Matrix& linear, const Matrix& slope,
                        double damping) {
  constexpr double kMinRelativeNorm = 1e-4;
  return std::max(
      kMinRelativeNorm * damping * std::min(linear.norm(), slope.norm()),
      std::sqrt(std::numeric_limits<double>::min()));
}

double PsdSubproblem::compute_relative_error(const Matrix& error,
                                             const Matrix& x) const {
  const double floor = min_norm * min_norm;
  if (error_norm == ErrorNorm::hessian || hessian->is_singular()) {
    return std::sqrt(
        std::max(compute_inner_product(error, hessian->apply_to(error)), 0.0) /
        std::max(compute_inner_product(x, hessian->apply_to(x)), floor));
  }
  // The cap keeps rounding in S's smallest eigenvalues from dominating.
  const auto weights = entry_metric.cwiseMin(kMaxEntryWeight);
  const double by_entry =
      error.cwiseAbs2().cwiseProduct(weights).sum() /
      std::max(x.cwiseAbs2().cwiseProduct(weights).sum(), floor);
  return std::sqrt(std::max(
      by_entry, error.squaredNorm() / std::max(x.squaredNorm(), floor)));
}

Admm::Admm(const PsdSubproblem& problem, AdmmWarmStart& warm_start,
           const Matrix& x, const Matrix& start, const Matrix& linear,
           double damping)
    : problem_(problem),
      warm_start_(warm_start),
      hessian_(*problem_.hessian),
      preconditioner_(hessian_.get_preconditioner()),
      start_(start),
      linear_(linear),
      damping_(damping),
      penalised_(problem_.penalty.is_active()) {
  const Matrix zero = Matrix::Zero(x.rows(), x.rows());
  copies_.cone = start;
  copies_.cone_multiplier = warm_start_.cone_multiplier.size() == 0
                                ? zero
                                : Matrix(preconditioner_.transform_gradient(
                                             warm_start_.cone_multiplier) /
                                         damping);
  cone_scaling_ = Matrix::Ones(x.rows(), x.rows());
  if (!penalised_) return;
  transposed_basis_ = preconditioner_.inverse_sqrt_correlation.transpose();
  thresholds_ =
      scale_symmetric(problem_.penalty.weights, preconditioner_.scale) /
      damping;
  copies_.entries = scale_symmetric(x, preconditioner_.scale.cwiseInverse());
  copies_.entry_multiplier =
      warm_start_.entry_multiplier.size() == 0
          ? zero
          : Matrix(scale_symmetric(warm_start_.entry_multiplier,
                                   preconditioner_.scale) /
                   damping);
  if (warm_start_.entry_step == 0) {
    warm_start_.entry_step =
        std::exp(2 * preconditioner_.values.array().log().mean());
    warm_start_.solve_shifted = nullptr;
  }
  update_cone_scaling();
}

// Along eigenvectors of S with small eigenvalues, the L1 block's
// augmented-Lagrangian term dominates M. The PSD block is rescaled to match, or
// its dual variable converges slowly.
void Admm::update_cone_scaling() {
  const Eigen::ArrayXd logs =
      (warm_start_.entry_step / preconditioner_.values.array().square())
          .log1p() /
      4;
  const Vector axes = (logs - logs.mean()).exp();
  cone_scaling_ = compute_product(axes, axes, Transpose::right);
}

// Scaled so that the plain norm is the one in which the map contracts.
Matrix Admm::get_state() const {
  const Index p = preconditioner_.get_size();
  Matrix state(p, penalised_ ? 2 * p : p);
  const double root = std::sqrt(warm_start_.cone_step);
  state.leftCols(p) =
      root * copies_.cone.cwiseProduct(cone_scaling_) -
      copies_.cone_multiplier.cwiseQuotient(cone_scaling_) / root;
  if (penalised_) {
    const double other = std::sqrt(warm_start_.entry_step);
    state.rightCols(p) =
        other * copies_.entries + copies_.entry_multiplier / other;
  }
  return state;
}

void Admm::project_state(const Matrix& state) {
  const Index p = preconditioner_.get_size();
  feasible_entries_.resize(0, 0);
  Matrix free = state.leftCols(p) / std::sqrt(warm_start_.cone_step);
  copies_.cone = project_onto_psd_cone(free);
  copies_.cone_multiplier =
      warm_start_.cone_step * (copies_.cone - free).cwiseProduct(cone_scaling_);
  copies_.cone.array() /= cone_scaling_.array();
  if (!penalised_) return;
  const double step = warm_start_.entry_step;
  free = state.rightCols(p) / std::sqrt(step);
  const auto limit = thresholds_ / step;
  copies_.entries = free - free.cwiseMin(limit).cwiseMax(-limit);
  if (problem_.penalty.unit_diagonal) {
    copies_.entries.diagonal() =
        preconditioner_.scale.cwiseAbs2().cwiseInverse();
  } else {
    copies_.entries.diagonal() = free.diagonal().cwiseMax(0);
  }
  copies_.entry_multiplier = step * (free - copies_.entries);
}

// The change of the state: towards the minimiser of the augmented Lagrangian.
Matrix Admm::compute_state_change() {
  const Index p = preconditioner_.get_size();
  const double cone_step = warm_start_.cone_step;
  const double entry_step = penalised_ ? warm_start_.entry_step : 0;
  if (!warm_start_.solve_shifted) {
    warm_start_.solve_shifted =
        hessian_.factorise_shifted(entry_step * problem_.entry_metric +
                                   cone_step * cone_scaling_.cwiseAbs2());
  }
  Matrix right_hand_side =
      linear_ +
      cone_step * cone_scaling_.cwiseAbs2().cwiseProduct(copies_.cone) +
      copies_.cone_multiplier;
  if (penalised_) {
    right_hand_side +=
        compute_sandwich(transposed_basis_, entry_step * copies_.entries -
                                                copies_.entry_multiplier);
  }
  const Matrix x = warm_start_.solve_shifted(right_hand_side);
  Matrix change(p, penalised_ ? 2 * p : p);
  change.leftCols(p) = kRelaxation * std::sqrt(cone_step) *
                       (x - copies_.cone).cwiseProduct(cone_scaling_);
  if (penalised_) {
    change.rightCols(p) =
        kRelaxation * std::sqrt(entry_step) *
        (compute_sandwich(preconditioner_.inverse_sqrt_correlation, x) -
         copies_.entries);
  }
  return change;
}

bool Admm::adapt_steps(const Copies& earlier) {
  const double cone = balance_step_size(
      warm_start_.cone_step,
      (copies_.cone_multiplier - earlier.cone_multiplier)
          .cwiseQuotient(cone_scaling_)
          .norm(),
      (copies_.cone - earlier.cone).cwiseProduct(cone_scaling_).norm());
  double drift = std::abs(std::log(cone / warm_start_.cone_step));
  double entry = warm_start_.entry_step;
  if (penalised_) {
    entry = balance_step_size(
        entry, (copies_.entry_multiplier - earlier.entry_multiplier).norm(),
        (copies_.entries - earlier.entries).norm());
    drift = std::max(drift, std::abs(std::log(entry / warm_start_.entry_step)));
  }
  if (drift < kMinLogStepChange) return false;
  warm_start_.cone_step = cone;
  warm_start_.entry_step = entry;
  warm_start_.solve_shifted = nullptr;
  if (penalised_) update_cone_scaling();
  return true;
}

Matrix Admm::transform_entries(const Matrix& entries) const {
  return scale_symmetric(compute_sandwich(transposed_basis_, entries),
                         preconditioner_.values);
}

double Admm::compute_error_ratio_at(const Matrix& point,
                                    const Matrix& right_hand_side,
                                    const SubproblemAccuracy& accuracy) const {
  const double allowed =
      std::max(accuracy.tolerance / damping_,
               accuracy.forcing *
                   problem_.compute_relative_error(point - start_, point));
  const Matrix residual = hessian_.apply_to(point) - right_hand_side;
  const Matrix correction = hessian_.solve_system(residual);
  const double size =
      std::max(compute_inner_product(point, hessian_.apply_to(point)),
               problem_.min_norm * problem_.min_norm);
  double error = std::max(
      problem_.compute_relative_error(correction, point),
      std::sqrt(std::max(compute_inner_product(residual, correction), 0.0) /
                size));
  if (penalised_) {
    error =
        std::max(error, problem_.compute_relative_error(
                            transform_entries(copies_.entries) - point, point));
  }
  error = std::max(
      error, 2 * compute_inner_product(copies_.cone_multiplier, point) / size);
  return error / allowed;
}

double Admm::compute_error_ratio(const SubproblemAccuracy& accuracy) {
  Matrix right_hand_side = linear_ + copies_.cone_multiplier;
  if (penalised_)
    right_hand_side -=
        compute_sandwich(transposed_basis_, copies_.entry_multiplier);
  const double error_ratio =
      compute_error_ratio_at(copies_.cone, right_hand_side, accuracy);
  if (error_ratio > 1 || !penalised_ || !accuracy.feasible) return error_ratio;
  feasible_entries_ =
      restore_feasibility(copies_.entries, problem_.penalty.unit_diagonal);
  return compute_error_ratio_at(transform_entries(feasible_entries_),
                                right_hand_side, accuracy);
}

Proposal Admm::make_proposal(bool feasible) {
  warm_start_.cone_multiplier =
      damping_ *
      preconditioner_.inverse_transform_gradient(copies_.cone_multiplier);
  const Matrix& cone_multiplier = warm_start_.cone_multiplier;
  if (!penalised_)
    return {preconditioner_.inverse_transform_point(copies_.cone),
            -cone_multiplier};

  const Penalty& penalty = problem_.penalty;
  warm_start_.entry_multiplier =
      damping_ * scale_symmetric(copies_.entry_multiplier,
                                 preconditioner_.scale.cwiseInverse());
  const Matrix& entry_multiplier = warm_start_.entry_multiplier;
  const Matrix entries =
      scale_symmetric(copies_.entries, preconditioner_.scale);
  Proposal out = {{}, entry_multiplier - cone_multiplier, 0, 0, feasible};
  if (feasible) {
    if (feasible_entries_.size() == 0)
      feasible_entries_ =
          restore_feasibility(copies_.entries, penalty.unit_diagonal);
    out.point = scale_symmetric(feasible_entries_, preconditioner_.scale);
    if (penalty.unit_diagonal) out.point.diagonal().setOnes();
  } else {
    out.point = preconditioner_.inverse_transform_point(copies_.cone);
  }
  // The penalty's tangent at its own copy, which lies below the penalty.
  const double tangent =
      penalty.compute_value(entries) +
      compute_inner_product(entry_multiplier, out.point - entries);
  out.penalty = feasible ? penalty.compute_value(out.point) : tangent;
  if (feasible) {
    out.slack = compute_inner_product(cone_multiplier, out.point) +
                out.penalty - tangent;
  }
  return out;
}

Proposal Admm::run_iterations(const SubproblemAccuracy& accuracy) {
  Anderson history(preconditioner_.get_size() > kMaxDeepHistorySize
                       ? kAdmmAndersonDepth / 2
                       : kAdmmAndersonDepth);
  Matrix state = this->get_state();
  Matrix fallback_state;  // the plain step from the last state that was kept
  double fallback_norm = kInfinity;
  Copies earlier = copies_;
  int adapt_at = kAdaptationInterval;
  // A check costs as much as an iteration, so it waits until the change of the
  // state has fallen by about as much as the error must.
  double check_below = kInfinity;
  for (int iteration = 1; iteration <= accuracy.max_iterations; ++iteration) {
    check_interrupt();
    const Matrix change = compute_state_change();
    const double norm = change.norm();
    if (iteration > 1 &&
        (norm <= check_below || iteration % kMaxCheckInterval == 0)) {
      const double error_ratio = this->compute_error_ratio(accuracy);
      if (error_ratio <= 1 || norm == 0) break;
      check_below =
          std::min(kMaxCheckFactor, kCheckMargin / error_ratio) * norm;
    }
    if (history.get_size() > 1 && norm > 2 * fallback_norm) {
      history.clear_history();
      state = fallback_state;
    } else {
      fallback_state = state += change;
      fallback_norm = norm;
      // The first copies are a guess, not the projections of a state.
      if (iteration > 1) {
        history.add_entry(state, change, change);
        history.combine_iterates(state);
      }
    }
    project_state(state);
    if (iteration == adapt_at / 4 && adapt_at == kAdaptationInterval)
      earlier = copies_;
    if (iteration == adapt_at) {
      adapt_at += kAdaptationInterval + adapt_at / 4;
      if (adapt_steps(earlier)) {
        history.clear_history();
        state = this->get_state();
      }
      earlier = copies_;
    }
  }
  return make_proposal(accuracy.feasible);
}

}  // namespace metaridge
