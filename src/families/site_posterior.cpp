#include "families/site_posterior.h"

#include <algorithm>
#include <cmath>

namespace metaridge {

void SitePosterior::resize_arrays(Index rows, Index effect_count) {
  resize_rows(rows);
  pending_damping_ = 0;
  effects.resize(effect_count);
  step_.resize(effect_count);
}

void SitePosterior::reset_sites() {
  guess_sites();
  effects.setZero();
}

void SitePosterior::apply_step(double length) {
  effects += length * step_;
  move_predictors(length);
}

bool SitePosterior::solve_sites() {
  if (!factorise_precision()) return false;
  compute_step();
  apply_step(1);
  return true;
}

double SitePosterior::sum_deviance_terms() {
  return effects.squaredNorm() - 2 * sum_log_likelihoods();
}

// Newton's method with step halving, from the mode under the present sites.
double SitePosterior::find_mode() {
  // The last step enters the deviance and the scores to first order, so their
  // errors are of the size of this squared step.
  constexpr double kMaxSquaredStep = 1e-13;
  constexpr double kRelativeRounding = 1e-11;
  constexpr int kMaxIterations = 200;
  if (!solve_sites()) return kInfinity;
  double previous = kInfinity;
  double length = 1;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    expand_sites();
    const double value = sum_deviance_terms();
    if (!(value <= previous + kRelativeRounding * (1 + std::abs(previous)))) {
      length /= 2;
      apply_step(-length);
      continue;
    }
    if (!factorise_precision()) break;
    const double squared_step = compute_step();
    previous = value;
    length = 1;
    apply_step(length);
    if (squared_step > kMaxSquaredStep) continue;
    compute_variances();
    return value + get_log_determinant() + sum_determinant_change();
  }
  return kInfinity;
}

double SitePosterior::find_mode_from_any_sites() {
  const double deviance = find_mode();
  if (std::isfinite(deviance)) return deviance;
  reset_sites();
  return find_mode();
}

// Parallel expectation propagation (Minka, 2001), damped where it oscillates.
// Unless `is_near_solution`, it gives up as soon as the sites prove far off.
double SitePosterior::propagate_expectations(bool is_near_solution) {
  // Calibrated with bench/families.R. They affect the number of sweeps alone.
  constexpr int kMaxSweeps = 60;
  constexpr double kMaxWarmChange = 0.5;
  constexpr double kMinContraction = 0.4;
  constexpr double kDampingFactor = 0.7;
  constexpr double kMinDamping = 0.15;
  double damping = 1;
  double previous = kInfinity;
  for (int sweep = 1;; ++sweep) {
    if (!solve_sites()) return kInfinity;
    compute_variances();
    const SiteChange sums = match_moments(find_max_variance());
    const double change = sums.sum_of_squares / sums.row_count;
    if (!is_near_solution && !(change < kMaxWarmChange)) return kInfinity;
    if (change < site_tolerance_ * site_tolerance_ || sweep == kMaxSweeps) {
      pending_damping_ = damping;
      return sum_deviance_terms() + get_log_determinant();
    }
    if (change > kMinContraction * previous && damping * change > previous / 4)
      damping = std::max(kMinDamping, kDampingFactor * damping);
    previous = change;
    pending_damping_ = damping;
    apply_pending_sites();
  }
}

void SitePosterior::apply_pending_sites() {
  if (pending_damping_ == 0) return;
  move_sites(pending_damping_);
  pending_damping_ = 0;
}

double SitePosterior::approximate_posterior(Approximation approximation) {
  reset_predictors();
  effects.setZero();
  if (approximation == Approximation::fixed_sites) {
    if (!solve_sites()) return kInfinity;
    compute_variances();
    return 0;
  }
  if (approximation != Approximation::propagation)
    return find_mode_from_any_sites();
  const double deviance = propagate_expectations(false);
  if (std::isfinite(deviance)) return deviance;
  return std::isfinite(find_mode_from_any_sites())
             ? propagate_expectations(true)
             : kInfinity;
}

}  // namespace metaridge
