// `minimise_over_cone()` of marginal_model.h.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "families/marginal_model.h"
#include "optim/lbfgs.h"

namespace metaridge {
namespace {

Iterate make_iterate(const MarginalFit& fit) {
  const Matrix& x = fit.parameters.variances;
  if (!std::isfinite(fit.deviance.value))
    return {x, kInfinity, Matrix::Constant(x.rows(), x.cols(), kInfinity)};
  return {x,
          fit.deviance.value +
              kCoefficientRidge * fit.parameters.coefficients.squaredNorm(),
          fit.deviance.gradient.variances};
}

// The deviance in the variances alone, minimised over the other parameters.
// With `has_factor`, an evaluation that cannot certify the optimum minimises
// only as far as its step in the variances warrants.
class ProfiledScoring : public Objective {
 public:
  ProfiledScoring(MarginalModel& model, MarginalFit start,
                  const SolverOptions& options, bool has_factor)
      : accepted(std::move(start)),
        model_(model),
        options_(options),
        has_factor_(has_factor) {
    constexpr double kInnerToleranceFraction = 0.1;
    constexpr int kMaxInnerIterations = 30;
    options_ = {kInnerToleranceFraction * options.tolerance,
                kMaxInnerIterations};
  }

  Iterate evaluate_at(const Matrix& x) override {
    FamilyParameters start = accepted.parameters;
    start.variances = x;
    follows_factor_steps_ = moved_coefficients.has_value();
    if (follows_factor_steps_)
      start.coefficients = *std::exchange(moved_coefficients, std::nullopt);
    if (follows_factor_steps_ && start.dispersion == 0) {
      last_ = {start, model_.compute_deviance(start), {}};
    } else {
      last_ =
          minimise_deviance(model_, start, choose_options(x), Variances::fixed);
    }
    return make_iterate(last_);
  }
  bool accept_point() override {
    constexpr int kUpdateInterval = 10;
    accepted = last_;
    if (follows_factor_steps_) accepted_count_ = 0;
    if (accepted_count_++ % kUpdateInterval != 0) return false;
    model_.update_information();
    return true;
  }
  LocalModel& get_local_model() override { return model_.get_variance_model(); }

  MarginalFit accepted;
  // Set by steps on a factor since then.
  std::optional<Vector> moved_coefficients;

 private:
  SolverOptions choose_options(const Matrix& x) {
    // No longer step can end at the optimum.
    constexpr double kMaxFinalStep = 0.01;
    constexpr double kForcingTerm = 0.1;
    SolverOptions options = options_;
    if (!has_factor_) return options;
    const double step = std::sqrt(get_local_model().compute_squared_norm(
                                      x - accepted.parameters.variances) /
                                  model_.get_task_count());
    if (follows_factor_steps_ || step > kMaxFinalStep)
      options.tolerance = std::max(options.tolerance, kForcingTerm * step);
    return options;
  }

  MarginalModel& model_;
  SolverOptions options_;
  bool has_factor_;
  bool follows_factor_steps_ = false;
  MarginalFit last_;
  int accepted_count_ = 0;
};

// The exact deviance in a factor and the coefficients together, at the
// dispersion last accepted.
class FactorScoring : public FactorSurrogate {
 public:
  FactorScoring(ProfiledScoring& profile, LowRankModel& model)
      : profile_(profile), model_(model) {}

  Vector expand_at(const Matrix& /*factor*/) override {
    inverse_information_ =
        invert_information(profile_.accepted.deviance.coefficient_information);
    return profile_.accepted.parameters.coefficients;
  }
  Iterate evaluate_at(const Matrix& point) override {
    const Index p = profile_.accepted.parameters.variances.rows();
    const Index q = profile_.accepted.parameters.coefficients.size();
    const Vector& coefficients =
        profile_.moved_coefficients.emplace(point.bottomRows(q));
    const MarginalDeviance deviance = model_.compute_factor_deviance(
        {point.topRows(point.size() - q).reshaped(p, (point.size() - q) / p),
         coefficients, profile_.accepted.parameters.dispersion});
    Iterate out = {
        point, deviance.value + kCoefficientRidge * coefficients.squaredNorm(),
        Matrix(point.size(), 1)};
    out.gradient << deviance.gradient.variances.reshaped(),
        deviance.gradient.coefficients + 2 * kCoefficientRidge * coefficients;
    return out;
  }
  Vector precondition_profiled(const Vector& gradient) const override {
    return compute_product(inverse_information_, gradient);
  }
  // With too few binary rows for the entries of Sigma, the random effects
  // separate every task, and the Laplace deviance falls as they grow.
  bool is_diverging(const Iterate& iterate) const override {
    // In deviance, for each unit of log variance.
    constexpr double kMinDecrease = 2;
    return model_.separates_rows(iterate.point) &&
           compute_inner_product(iterate.gradient, iterate.point) <
               -kMinDecrease;
  }

 private:
  ProfiledScoring& profile_;
  LowRankModel& model_;
  Matrix inverse_information_;
};

}  // namespace

MarginalFit minimise_over_cone(MarginalModel& model,
                               PsdSubproblemSolver& subproblem,
                               const FamilyParameters& start,
                               const SolverOptions& options,
                               LowRankModel* low_rank) {
  // Calibrated with bench/families.R and bench/width.R. They affect the
  // iteration count alone.
  constexpr int kMaxScoringIterations = 60;
  constexpr int kIterationsBeforeFactor = 2;
  const bool has_factor = low_rank != nullptr;
  SolverOptions stage = options;
  stage.max_iterations =
      std::min(options.max_iterations,
               has_factor ? kIterationsBeforeFactor : kMaxScoringIterations);
  MarginalFit fit = minimise_deviance(model, start, stage);
  stage.max_iterations = options.max_iterations - stage.max_iterations;
  if (fit.convergence.is_converged || stage.max_iterations == 0) return fit;
  ProfiledScoring profile(model, fit, options, has_factor);
  std::optional<FactorScoring> surrogate;
  if (has_factor) surrogate.emplace(profile, *low_rank);
  Iterate first = has_factor ? make_iterate(fit)
                             : profile.evaluate_at(fit.parameters.variances);
  if (!has_factor) profile.accept_point();
  const Solution solution =
      minimise_with_lbfgs_fallback(profile, subproblem, std::move(first), stage,
                                   has_factor ? &*surrogate : nullptr);
  std::vector<TraceRow>& trace = fit.convergence.trace;
  trace.insert(trace.end(), solution.trace.begin(), solution.trace.end());
  profile.accepted.convergence = {solution.gap, solution.converged,
                                  std::move(trace)};
  return profile.accepted;
}

}  // namespace metaridge
