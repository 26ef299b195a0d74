#include "optim/riemannian/newton.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optim/conjugate_gradient.h"
#include "optim/riemannian/smooth_terms.h"

namespace metaridge {
namespace {

// The ratio between the tolerances of the error, the gap and the barrier.
constexpr double kToleranceMargin = 100;
// Calibrated with bench/solvers.R and test-riemannian.R. They affect the
// iteration count alone.
constexpr double kInitialRelativeBarrier = 0.03;
constexpr double kMinRelativeBarrier = 1e-7;
constexpr double kMaxSlackPerBarrier = 30;
constexpr double kMaxSlackPerTolerance = 0.2;
constexpr double kPenaltyGrowth = 1.5;
constexpr int kMaxPenaltyIncreases = 28;
constexpr double kInnerTolerance = 0.03;
constexpr int kMaxInnerSteps = 500;
constexpr double kOuterTolerance = 0.3;
constexpr int kMaxOuterSteps = 50;
constexpr double kModelCurvatureFraction = 0.2;
constexpr double kArmijoFraction = 0.05;
constexpr int kMaxBacktrackingSteps = 60;
constexpr int kMaxFailedSearches = 20;
// Derived from rounding.
constexpr double kMinRelativeSquaredNorm = 1e-8;
constexpr double kMinEigenvalueRatio = 1e-17;
constexpr double kValueRounding = 1e-15;

class RiemannianNewton {
 public:
  RiemannianNewton(const Quadratic& quadratic, const Penalty& penalty,
                   const PositiveDefinite& manifold, Point start,
                   double typical)
      : quadratic_(quadratic),
        penalty_(penalty),
        manifold_(manifold),
        hessian_(quadratic.hessian.get_hessian()),
        point_(std::move(start)),
        iterate_(evaluate_at(quadratic, point_.x)),
        terms_(make_initial_terms(typical)),
        min_squared_norm_(kMinRelativeSquaredNorm * typical * typical),
        last_barrier_(terms_.get_barrier()) {}

  Solution run_iterations(const SolverOptions& options) {
    Solution out;
    const auto p = static_cast<double>(point_.x.rows());
    const double goal = options.tolerance / kToleranceMargin;
    int failures = 0;
    for (int iteration = 0; iteration < options.max_iterations; ++iteration) {
      hessian_ = quadratic_.hessian.get_hessian();
      const Matrix slope = compute_smooth_gradient();
      const Matrix direction = compute_newton_direction(slope);
      const double decrement = -compute_inner_product(slope, direction);
      const double length = search_line(direction, decrement);
      const double error = compute_duality_gap(out);
      out.converged = out.gap <= options.tolerance &&
                      p * terms_.get_barrier() <= goal * squared_norm_ &&
                      error <= kToleranceMargin * options.tolerance;
      if (options.reports_progress && out.gap > 0 && out.gap < 1) {
        report_progress(std::log(out.gap) / std::log(goal));
      }
      if (out.converged || (length == 0 && ++failures > kMaxFailedSearches))
        break;
      // A full step that follows the central path has this decrement at most.
      const double path_decrement =
          length == 1 ? p * (last_barrier_ - terms_.get_barrier()) : 0;
      last_barrier_ = terms_.get_barrier();
      const double threshold = std::sqrt(p) * last_barrier_;
      if (decrement <= threshold + path_decrement || length == 0)
        update_barrier(threshold, options.tolerance);
    }
    out.iterate = iterate_;
    return out;
  }

 private:
  // The barrier falls only once the penalty's multiplier has settled: close to
  // the boundary, a point could no longer follow it.
  void update_barrier(double threshold, double tolerance) {
    const auto p = static_cast<double>(point_.x.rows());
    if (terms_.update_multiplier(point_.x) > threshold ||
        slack_ > std::max(kMaxSlackPerBarrier * p * last_barrier_,
                          kMaxSlackPerTolerance * tolerance * squared_norm_)) {
      if (++penalty_increase_count_ <= kMaxPenaltyIncreases)
        terms_.increase_penalty_parameter(kPenaltyGrowth);
      return;
    }
    // A step can at best halve an eigenvalue, so the barrier falls no faster.
    terms_.set_barrier(
        std::max(last_barrier_ / 2,
                 kMinRelativeBarrier * tolerance * squared_norm_ / p));
  }

  SmoothTerms make_initial_terms(double typical) const {
    const PreconditioningBasis& preconditioner = hessian_->get_preconditioner();
    const Index p = preconditioner.get_size();
    const double root = std::sqrt(static_cast<double>(p));
    const double size =
        std::max(typical, preconditioner.transform_point(point_.x).norm());
    return {penalty_,
            preconditioner.inverse_transform_gradient(Matrix::Identity(p, p)) *
                root / size,
            scale_symmetric(Matrix::Ones(p, p),
                            preconditioner.scale.cwiseAbs2().cwiseInverse()),
            kInitialRelativeBarrier * size * size / static_cast<double>(p)};
  }

  Matrix compute_smooth_gradient() const {
    return manifold_.project_cotangent(
        point_, iterate_.gradient + terms_.compute_gradient(point_));
  }

  Matrix apply_model(const Matrix& a) const {
    return hessian_->multiply_untransformed(a);
  }

  // The Hessian along the retraction is H a + sym(Z a x^-1), where Z is the
  // gradient without the barrier. At the last step's minimiser Z is that step's
  // barrier times x^-1, so the second term is entrywise in x's eigenvectors.
  Matrix compute_newton_direction(const Matrix& slope) {
    const PreconditioningBasis& preconditioner = hessian_->get_preconditioner();
    const Eigendecomposition axes =
        compute_eigendecomposition(preconditioner.transform_point(point_.x));
    const Vector values =
        axes.values.cwiseMax(kMinEigenvalueRatio * axes.values.maxCoeff());
    const Matrix basis = compute_product(preconditioner.basis, axes.vectors);
    const Matrix cobasis =
        compute_product(preconditioner.cobasis, axes.vectors);
    const Vector inverse = values.cwiseInverse();
    const Matrix barrier_curvature =
        last_barrier_ * compute_product(inverse, inverse, Transpose::right);
    const Matrix entrywise = terms_.compute_entry_curvature(point_.x);
    const double typical =
        1 +
        std::sqrt(scale_symmetric(entrywise, preconditioner.scale.cwiseAbs2())
                      .mean());

    const auto apply_hessian = [&](const Matrix& a,
                                   const Matrix& quadratic_part) {
      return manifold_.project_cotangent(
          point_, quadratic_part + entrywise.cwiseProduct(a) +
                      compute_sandwich(cobasis, barrier_curvature.cwiseProduct(
                                                    compute_transposed_sandwich(
                                                        cobasis, a))));
    };
    const LinearMap precondition = [&](const Matrix& g) {
      const Matrix inside = compute_transposed_sandwich(basis, g).array() /
                            (barrier_curvature.array() + typical);
      return manifold_.project_tangent(point_, compute_sandwich(basis, inside));
    };
    // Solving with the model, which needs no data, preconditions H itself.
    const LinearMap solve_model = [&](const Matrix& g) {
      return solve_conjugate_gradient(
          [&](const Matrix& a) { return apply_hessian(a, apply_model(a)); },
          precondition, g, kInnerTolerance, kMaxInnerSteps);
    };
    if (quadratic_.hessian.is_exact()) return solve_model(-slope);
    return solve_conjugate_gradient(
        [&](const Matrix& a) {
          return apply_hessian(a, quadratic_.hessian.apply_to(a));
        },
        solve_model, -slope, kOuterTolerance, kMaxOuterSteps);
  }

  // The retraction whose modelled value is least; invalid if there is none.
  Point select_best_retraction(const Matrices& tangents) const {
    Point best((Matrix()));
    double least = kInfinity;
    for (const Matrix& tangent : tangents) {
      Point next = manifold_.retract_step(point_, tangent);
      if (!next.is_valid()) continue;
      const Matrix step = next.x - point_.x;
      const double value = terms_.compute_value(next) +
                           compute_inner_product(
                               iterate_.gradient + apply_model(step) / 2, step);
      if (value < least) {
        least = value;
        best = std::move(next);
      }
    }
    return best;
  }

  // Backtracks on the model first, so that most steps cost one pass. Near the
  // boundary the retraction's curve leaves the objective's narrow valley, so a
  // tangent that is corrected for that is tried as well.
  double search_line(const Matrix& direction, double decrement) {
    const double before = terms_.compute_value(point_);
    const SecondOrderCorrection correct_step(point_, direction);
    const double trust =
        quadratic_.hessian.is_exact() ? 1 : kModelCurvatureFraction;
    double length = 1;
    for (int trial = 0; trial < kMaxBacktrackingSteps; ++trial, length /= 2) {
      check_interrupt();
      Point next =
          select_best_retraction({length * direction, correct_step(length)});
      if (!next.is_valid()) continue;
      const Matrix step = next.x - point_.x;
      const double slope = compute_inner_product(iterate_.gradient, step);
      const double allowed_increase =
          before - terms_.compute_value(next) - slope -
          kArmijoFraction * length * decrement + kValueRounding * squared_norm_;
      if (trust * compute_inner_product(step, apply_model(step)) / 2 >
          allowed_increase)
        continue;
      Iterate trial_iterate = evaluate_at(quadratic_, next.x);
      if ((compute_inner_product(trial_iterate.gradient, step) - slope) / 2 >
          allowed_increase)
        continue;
      point_ = std::move(next);
      iterate_ = std::move(trial_iterate);
      return length;
    }
    return 0;
  }

  // Takes the cone's multiplier from one projected gradient step. Returns the
  // relative length of that step, entry by entry.
  double compute_duality_gap(Solution& out) {
    const PreconditioningBasis& preconditioner = hessian_->get_preconditioner();
    const Matrix& x = point_.x;
    const Matrix subgradient = terms_.compute_subgradient(x);
    const Matrix own = terms_.compute_gradient(point_) - subgradient;
    const Matrix slope =
        preconditioner.transform_gradient(compute_smooth_gradient() - own);
    const Matrix inside = preconditioner.transform_point(x);
    const Matrix multiplier = project_onto_psd_cone(slope - inside);
    const Matrix residual = slope - multiplier;
    const Matrix correction = hessian_->solve_system(residual);
    const double penalty = penalty_.compute_value(x);
    squared_norm_ =
        std::max(compute_inner_product(inside, hessian_->apply_to(inside)),
                 min_squared_norm_);
    out.objective = iterate_.value + penalty;
    slack_ = penalty - compute_inner_product(subgradient, x);
    out.gap = (2 * (compute_inner_product(multiplier, inside) + slack_) +
               compute_inner_product(residual, correction)) /
              squared_norm_;
    out.trace.push_back({out.objective, out.gap});
    if (hessian_->is_singular() || squared_norm_ == min_squared_norm_) return 0;
    return compute_sandwich(preconditioner.inverse_sqrt_correlation, correction)
               .norm() /
           compute_sandwich(preconditioner.inverse_sqrt_correlation, inside)
               .norm();
  }

  const Quadratic& quadratic_;
  const Penalty& penalty_;
  const PositiveDefinite& manifold_;
  std::shared_ptr<const HessianApproximation> hessian_;
  Point point_;
  Iterate iterate_;
  SmoothTerms terms_;
  double min_squared_norm_;
  double last_barrier_;
  double slack_ = 0;         // the penalty's part of the gap
  double squared_norm_ = 0;  // <x, M x>
  int penalty_increase_count_ = 0;
};

}  // namespace

Solution minimise_on_manifold(const Quadratic& quadratic,
                              const Penalty& penalty, const Matrix& start,
                              const SolverOptions& options) {
  const std::shared_ptr<const HessianApproximation> curvature =
      quadratic.hessian.get_hessian();
  const PreconditioningBasis& preconditioner = curvature->get_preconditioner();
  const Index p = preconditioner.get_size();
  double typical =
      curvature
          ->solve_system(preconditioner.transform_gradient(quadratic.linear))
          .norm();
  if (!(typical > 0)) typical = 1;
  Matrix first = start;
  if (first.size() == 0) {
    first = preconditioner.scale.cwiseAbs2().asDiagonal();
    first *= typical / preconditioner.transform_point(first).norm();
  }
  const PositiveDefinite positive_definite;
  const Correlations correlations;
  if (penalty.unit_diagonal) {
    first = scale_symmetric(first, compute_unit_scale(first));
    first.diagonal() = Vector::Ones(p);
  }
  return RiemannianNewton(
             quadratic, penalty,
             penalty.unit_diagonal ? correlations : positive_definite,
             Point(std::move(first)), typical)
      .run_iterations(options);
}

}  // namespace metaridge
