// The search for the best of several local optima.
#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "shared_effects/average_information.h"

namespace metaridge {
namespace {

// Other optima arise with few levels for a factor's columns. They are searched
// for while that is cheap. Calibrated on the designs of test-factors-optimum.R.
int count_further_starts(const ProfiledDeviance& deviance) {
  static constexpr Index kFewLevelsPerColumn = 12;
  constexpr double kMaxStarts = 8;
  constexpr double kFlopsPerIterationBudget = 5e6;
  const auto& stages = deviance.get_tree().stages;
  const bool is_at_risk = std::any_of(
      stages.begin(), stages.end(), [](const EliminationStage& stage) {
        return !stage.is_fixed && stage.level_count > 1 &&
               stage.level_count <= kFewLevelsPerColumn * stage.width;
      });
  return is_at_risk ? static_cast<int>(std::min(
                          kMaxStarts,
                          kFlopsPerIterationBudget / deviance.estimate_flops()))
                    : 0;
}

// Scales the variances of `isotropic` at random.
Matrix draw_start(Matrix isotropic, std::mt19937& generator) {
  constexpr double kDecades = 4;
  for (Index j = 0; j < isotropic.rows(); ++j) {
    const double uniform = std::ldexp(static_cast<double>(generator()), -32);
    isotropic(j, j) *= std::pow(10, kDecades * (uniform - 0.25));
  }
  return isotropic;
}

// The optimum with one block held at zero, so that the others take its
// variance.
Matrix optimise_without_block(ProfiledDeviance& deviance,
                              const CovarianceStructure& structure,
                              std::size_t omitted, const Matrix& start,
                              const SolverOptions& options) {
  std::vector<VarianceBlock> blocks;
  std::vector<Index> kept;
  Index j = 0;
  for (std::size_t k = 0; k < structure.get_blocks().size(); ++k) {
    const VarianceBlock& block = structure.get_blocks()[k];
    if (k != omitted) blocks.push_back(block);
    for (const Index end = j + block.size; j < end; ++j) {
      if (k != omitted) kept.push_back(j);
    }
  }
  Matrix out = Matrix::Zero(start.rows(), start.cols());
  if (kept.empty()) return out;
  out(kept, kept) =
      optimise_variances(deviance, {deviance.get_tree(), std::move(blocks)},
                         start(kept, kept), options)
          .solution.iterate.point;
  return out;
}

}  // namespace

VarianceFit fit_variances(ProfiledDeviance& deviance,
                          const CovarianceStructure& structure,
                          const SolverOptions& options) {
  // Further starts are first followed only far enough to rank their optima.
  constexpr double kSearchTolerance = 1e-3;
  constexpr int kMaxSearchIterations = 40;
  constexpr double kMinImprovement = 1e-4;
  constexpr double kStartVariance = 0.3;
  const SolverOptions search = {
      std::max(options.tolerance, kSearchTolerance),
      std::min(options.max_iterations, kMaxSearchIterations)};
  const Matrix isotropic = structure.make_isotropic_point(kStartVariance);
  VarianceFit best =
      optimise_variances(deviance, structure, isotropic, options);
  // Not so at the end of a search on which sigma2 vanished.
  const auto is_finite_at = [&](const Matrix& point) {
    return std::isfinite(deviance.compute_value(structure.expand_point(point),
                                                VarianceFloor::derivatives));
  };
  std::mt19937 generator(1);
  const int start_count = count_further_starts(deviance);
  for (int k = 0; k < start_count; ++k) {
    const auto index = static_cast<std::size_t>(k);
    const Matrix start = index < structure.get_blocks().size()
                             ? optimise_without_block(deviance, structure,
                                                      index, isotropic, search)
                             : draw_start(isotropic, generator);
    if (!is_finite_at(start)) continue;
    VarianceFit trial = optimise_variances(deviance, structure, start, search);
    if (!(trial.solution.objective <
          best.solution.objective - kMinImprovement) ||
        !is_finite_at(trial.solution.iterate.point))
      continue;
    trial = optimise_variances(deviance, structure,
                               trial.solution.iterate.point, options);
    if (trial.solution.converged || !best.solution.converged)
      best = std::move(trial);
  }
  return best;
}

}  // namespace metaridge
