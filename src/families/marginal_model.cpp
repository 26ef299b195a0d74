#include "families/marginal_model.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "families/distribution.h"
#include "families/joint_objective.h"

namespace metaridge {
namespace {

// The default stops about this much deviance above its optimum, unless that is
// below the noise of the sites.
constexpr double kDevianceTolerance = 0.02;

// The local model has no terms between the variances, the coefficients and the
// dispersion; the solver's acceleration supplies them.
class JointScoring : public JointObjective, public LocalModel {
 public:
  using JointObjective::JointObjective;

  LocalModel& get_local_model() override { return *this; }

  Proposal propose_step(const Matrix& x, const Matrix& g, double damping,
                        const SubproblemAccuracy& accuracy) override {
    FamilyParameters point = unpack_point(x);
    const FamilyParameters gradient = unpack_point(g);
    Proposal out;
    if (variance_count_ > 0) {
      out = model_.get_variance_model().propose_step(
          point.variances, gradient.variances, damping, accuracy);
      point.variances = std::move(out.point);
    }
    point.coefficients -=
        multiply_vector(inverse_information_, gradient) / damping;
    const double curvature = damping * dispersion_information_;
    const double unbounded = point.dispersion - gradient.dispersion / curvature;
    point.dispersion =
        has_dispersion() ? std::max(unbounded, kMinDispersion) : 0;
    out.subgradient = pack_point({out.subgradient, Vector::Zero(q_),
                                  curvature * (unbounded - point.dispersion)});
    out.point = pack_point(point);
    return out;
  }

  OptimalityEstimate assess_optimality(const Matrix& x,
                                       const Matrix& residual) const override {
    const FamilyParameters slope = unpack_point(residual);
    OptimalityEstimate out = {{}, 0, 0, 0};
    if (variance_count_ > 0) {
      out = model_.get_variance_model().assess_optimality(
          unpack_point(x).variances, slope.variances);
    }
    const FamilyParameters correction = {
        out.correction, multiply_vector(inverse_information_, slope),
        slope.dispersion / dispersion_information_};
    out.correction = pack_point(correction);
    out.squared_hessian_norm +=
        correction.coefficients.dot(slope.coefficients) +
        correction.dispersion * slope.dispersion;
    // The coefficients have no natural origin, so they count by the task.
    out.size += model_.get_task_count();
    out.error = std::sqrt(out.squared_hessian_norm / out.size);
    return out;
  }

  double compute_squared_norm(const Matrix& step) const override {
    const FamilyParameters parts = unpack_point(step);
    return parts.coefficients.dot(multiply_vector(information_, parts)) +
           dispersion_information_ * parts.dispersion * parts.dispersion +
           (variance_count_ > 0
                ? model_.get_variance_model().compute_squared_norm(
                      parts.variances)
                : 0);
  }

 private:
  bool update_local_model(const Iterate& /*iterate*/) override {
    ++information_age_;
    if (!is_information_stale()) return false;
    information_age_ = 0;
    expansion_point_ = last_point_.variances;
    information_ = get_coefficient_information();
    inverse_information_ = invert_information(last_.coefficient_information);
    dispersion_information_ = get_dispersion_information();
    if (variance_count_ > 0) model_.update_information();
    return true;
  }

  Vector multiply_vector(const Matrix& a, const FamilyParameters& parts) const {
    return q_ == 0 ? Vector() : Vector(compute_product(a, parts.coefficients));
  }

  // A new local model restarts the acceleration, so the old one is kept until
  // it has clearly changed. Calibrated with bench/families.R.
  bool is_information_stale() const {
    constexpr double kMaxDistancePerTask = 0.02;
    constexpr double kMaxRelativeChange = 0.3;
    constexpr int kOldAge = 8;
    constexpr double kOldAgeFactor = 30;
    if (dispersion_information_ == 0) return true;
    const double factor = information_age_ < kOldAge ? 1 : kOldAgeFactor;
    if (variance_count_ > 0 &&
        factor * model_.get_variance_model().compute_squared_norm(
                     last_point_.variances - expansion_point_) >
            kMaxDistancePerTask * model_.get_task_count())
      return true;
    if (has_dispersion() &&
        std::abs(last_.dispersion_information / dispersion_information_ - 1) >
            kMaxRelativeChange)
      return true;
    return q_ > 0 && estimate_information_change() > kMaxRelativeChange;
  }

  // The largest relative change of the coefficients' information in any
  // direction, by the power method.
  double estimate_information_change() const {
    constexpr int kIterations = 8;
    const Matrix change = get_coefficient_information() - information_;
    Vector direction = Vector::LinSpaced(q_, 1, 2);
    for (int i = 0; i < kIterations; ++i) {
      direction = compute_product(
          inverse_information_,
          compute_product(change, Vector(direction.normalized())));
    }
    return direction.norm();
  }

  Matrix expansion_point_;
  Matrix information_;
  Matrix inverse_information_;
  double dispersion_information_ = 0;
  int information_age_ = 0;
};

}  // namespace

SolverOptions choose_default_options(double effect_count) {
  constexpr double kMinTolerance = 3e-4;
  constexpr double kMaxTolerance = 5e-3;
  constexpr int kMaxIterations = 80;
  return {std::clamp(std::sqrt(kDevianceTolerance / effect_count),
                     kMinTolerance, kMaxTolerance),
          kMaxIterations};
}

MarginalFit minimise_at_variances(MarginalModel& model,
                                  const FamilyParameters& start,
                                  SolverOptions options) {
  options.value_resolution = kDevianceTolerance;
  return minimise_deviance(model, start, options, Variances::fixed);
}

MarginalFit finish_default_fit(MarginalModel& model, const MarginalFit& stacked,
                               SolverOptions options) {
  // A solver that stalls below this gap has converged for any prediction.
  constexpr double kMaxGap = 1e-3;
  // Standardised coefficients of more variance may still be on their way to
  // infinity, which a tight tolerance reveals.
  constexpr double kMaxSettledVariance = 2;
  constexpr double kTightTolerance = 1e-6;
  MarginalFit out = minimise_at_variances(model, stacked.parameters, options);
  const double gap = std::max(stacked.convergence.gap, out.convergence.gap);
  if (2 * invert_information(out.deviance.coefficient_information).trace() >
      kMaxSettledVariance) {
    options.tolerance = kTightTolerance;
    out = minimise_deviance(model, out.parameters, options, Variances::fixed);
  }
  out.convergence = {gap, gap < kMaxGap, {}};
  return out;
}

Vector solve_coefficients(const MarginalDeviance& deviance) {
  if (!std::isfinite(deviance.value))
    throw std::overflow_error("the starting values");
  return -compute_product(invert_information(deviance.coefficient_information),
                          deviance.gradient.coefficients);
}

Matrix invert_information(Matrix information) {
  if (information.size() == 0) return information;
  information.diagonal().array() += 2 * kCoefficientRidge;
  // The information is a difference, which rounding can leave indefinite.
  const Eigendecomposition parts = compute_eigendecomposition(information);
  return parts.compose_matrix(
      parts.values.cwiseMax(2 * kCoefficientRidge).cwiseInverse());
}

MarginalFit minimise_deviance(MarginalModel& model,
                              const FamilyParameters& start,
                              const SolverOptions& options,
                              Variances variances) {
  return JointScoring(model, start, variances).minimise_from_start(options);
}

}  // namespace metaridge
