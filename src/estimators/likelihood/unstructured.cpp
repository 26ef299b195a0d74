#include "estimators/likelihood/unstructured.h"

#include <algorithm>
#include <utility>

#include "estimators/likelihood/scoring.h"
#include "estimators/likelihood/starts.h"
#include "estimators/likelihood/surrogate.h"

namespace metaridge {
namespace {

class UnstructuredScoring : public FisherScoring {
 public:
  UnstructuredScoring(Likelihood& likelihood, const Matrix& mask,
                      HessianChoice choice)
      : FisherScoring(likelihood, choice),
        p_(mask.rows()),
        subproblem_(ErrorNorm::hessian) {
    if (mask.minCoeff() > 0) return;
    const Matrix weights =
        (mask.array() > 0).select(0, Matrix::Constant(p_, p_, kInfinity));
    subproblem_.set_penalty(
        {has_free_residual_variance() ? append_corner(weights, 0) : weights});
  }

  PsdSubproblemSolver& get_local_model() override { return subproblem_; }

 private:
  std::vector<FoldCovariance> get_covariances(const Matrix& x) const override {
    return {{{}, x.topLeftCorner(p_, p_)}};
  }

  Matrix collect_gradient(const Deviance& deviance) const override {
    const Matrix& block = deviance.gradients[0];
    return has_free_residual_variance()
               ? append_corner(block, deviance.residual_gradient)
               : block;
  }

  void update_fisher_information(const Deviance& deviance) override {
    const WhitenedSums& sums = deviance.whitened.get_sums();
    std::shared_ptr<const HessianApproximation> hessian =
        build_information(deviance, 0, {});
    if (has_free_residual_variance())
      hessian = std::make_shared<BorderedHessian>(
          hessian, sums.cross_information, sums.residual_information);
    subproblem_.set_hessian(std::move(hessian));
  }

  Index p_;
  PsdSubproblemSolver subproblem_;
};

// There Fisher scoring takes hundreds of costly iterations.
bool has_wide_short_tasks(const TaskStatistics& statistics) {
  constexpr Index kMaxNarrowColumns = 32;
  return statistics.random_count > kMaxNarrowColumns &&
         2 * statistics.full_rank_count < statistics.task_count;
}

}  // namespace

CovarianceFit optimise_covariance(Likelihood& likelihood, const Matrix& mask,
                                  const VarianceParameters& start,
                                  HessianChoice choice,
                                  const SolverOptions& options) {
  const ResidualVarianceRange& range = likelihood.get_residual_range();
  Matrix point = start.covariance.cwiseProduct(mask);
  if (!range.is_known)
    point = append_corner(point, start.residual_variance - range.floor);
  UnstructuredScoring scoring(likelihood, mask, choice);
  Iterate first = scoring.start_at(point);
  DevianceSurrogate surrogate(likelihood, scoring);
  Solution solution =
      mask.minCoeff() > 0
          ? minimise_with_lbfgs_fallback(
                scoring, scoring.get_local_model(), std::move(first), options,
                has_wide_short_tasks(likelihood.get_statistics()) ? &surrogate
                                                                  : nullptr)
          : minimise_proximal_newton(scoring, std::move(first), options);
  const Matrix& x = solution.iterate.point;
  return {{x.topLeftCorner(mask.rows(), mask.rows()),
           scoring.get_residual_variance(x)},
          {solution.gap, solution.converged, std::move(solution.trace)},
          solution.iterate.value,
          scoring.get_fixed_effects()};
}

CovarianceFit fit_covariance(Likelihood& likelihood, const Matrix& mask,
                             const EstimatorOptions& options) {
  // Further starts are first followed only far enough to rank their optima.
  constexpr double kSearchTolerance = 3e-3;
  constexpr int kMaxSearchIterations = 100;
  constexpr double kMinImprovement = 1e-4;
  const SolverOptions search = {
      std::max(options.solver.tolerance, kSearchTolerance),
      std::min(options.solver.max_iterations, kMaxSearchIterations)};
  const Index p = mask.rows();
  const VarianceParameters isotropic = {
      Matrix::Identity(p, p) *
          (likelihood.get_signal_variance() / static_cast<double>(p)),
      likelihood.get_residual_range().start};
  CovarianceFit best = optimise_covariance(likelihood, mask, isotropic,
                                           options.hessian, options.solver);
  // No optimum can be lower than a likelihood that diverges, and a search is
  // too short to rank its start against a run that has used most iterations.
  const bool is_long_run =
      2 * best.convergence.trace.size() >
      static_cast<std::size_t>(
          std::max(options.solver.max_iterations, 2 * kMaxSearchIterations));
  if (!best.convergence.is_converged &&
      has_wide_short_tasks(likelihood.get_statistics()) &&
      (is_long_run ||
       likelihood.is_at_floor(best.parameters.residual_variance)))
    return best;
  for (const VarianceParameters& start :
       propose_starts(likelihood, best.parameters, best.fixed_effects)) {
    CovarianceFit trial =
        optimise_covariance(likelihood, mask, start, options.hessian, search);
    if (!(trial.deviance < best.deviance - kMinImprovement)) continue;
    trial = optimise_covariance(likelihood, mask, trial.parameters,
                                options.hessian, options.solver);
    if (trial.convergence.is_converged || !best.convergence.is_converged)
      best = std::move(trial);
  }
  return best;
}

}  // namespace metaridge
