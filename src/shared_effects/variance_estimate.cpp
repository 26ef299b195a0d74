#include "shared_effects/variance_estimate.h"

#include <algorithm>
#include <utility>

namespace metaridge {
namespace {

// No prediction resolves a smaller error in the variances.
SolverOptions relax_tolerance(const SolverOptions& options) {
  constexpr double kTolerance = 1e-4;
  return {std::max(options.tolerance, kTolerance), options.max_iterations};
}

VarianceEstimate make_estimate(const CovarianceStructure& structure,
                               VarianceFit fit) {
  return {structure.expand_point(fit.solution.iterate.point),
          structure.get_blocks(), std::move(fit)};
}

}  // namespace

Matrix embed_point(const std::vector<VarianceBlock>& blocks,
                   const Matrix& point, const CovarianceStructure& structure,
                   const FactorModel& model, const EliminationTree& tree) {
  const auto is_curve = [&](const VarianceBlock& block) {
    const std::size_t f = tree.stages[block.stage].factor;
    return block.first >= model.first_columns[f + 1] - model.first_columns[f];
  };
  // Each of `blocks` is a scalar.
  std::vector<double> curve_variances;
  for (std::size_t k = blocks.size(); k-- > 0;) {
    const auto j = static_cast<Index>(k);
    if (is_curve(blocks[k])) curve_variances.push_back(point(j, j));
  }
  const Matrices covariances =
      CovarianceStructure(tree, blocks).expand_point(point);
  Vector diagonal(structure.get_coordinates().get_matrix_size());
  Index offset = 0;
  for (const VarianceBlock& block : structure.get_blocks()) {
    if (is_curve(block)) {
      diagonal[offset] = curve_variances.back();
      curve_variances.pop_back();
    } else {
      diagonal.segment(offset, block.size) =
          covariances[block.stage].diagonal().segment(block.first, block.size);
    }
    offset += block.size;
  }
  return diagonal.asDiagonal();
}

VarianceEstimate estimate_unstructured(ProfiledDeviance& deviance,
                                       const FactorModel& model,
                                       const SolverOptions& options) {
  const EliminationTree& tree = deviance.get_tree();
  const CovarianceStructure structure(
      tree, model.list_blocks(tree, TermStructure::unstructured));
  return make_estimate(structure, fit_variances(deviance, structure, options));
}

VarianceEstimate estimate_base(ProfiledDeviance& deviance,
                               const FactorModel& model,
                               const SolverOptions& options,
                               const Matrix& start) {
  const SolverOptions solver = relax_tolerance(options);
  const EliminationTree& tree = deviance.get_tree();
  const CovarianceStructure base(
      tree, model.list_blocks(tree, TermStructure::intercept_and_slopes));
  return make_estimate(base,
                       start.size() == 0
                           ? fit_variances(deviance, base, solver)
                           : optimise_variances(deviance, base, start, solver));
}

VarianceEstimate enrich_estimate(ProfiledDeviance& deviance,
                                 const FactorModel& model,
                                 VarianceEstimate base,
                                 const SolverOptions& options) {
  const SolverOptions solver = relax_tolerance(options);
  const EliminationTree& tree = deviance.get_tree();
  VarianceEstimate out = std::move(base);
  double residual_variance = out.fit.residual_variance;
  for (const TermStructure kind :
       {TermStructure::diagonal, TermStructure::unstructured}) {
    report_progress(kind == TermStructure::diagonal ? 0.4 : 0.6);
    const CovarianceStructure structure(tree, model.list_blocks(tree, kind));
    const Index count = structure.get_coordinates().get_count();
    const auto added_count =
        static_cast<double>(count - out.fit.information.rows());
    if (added_count <= 0 || count > kMaxDenseParameters) continue;
    VarianceEstimate richer = make_estimate(
        structure, optimise_variances(
                       deviance, structure,
                       embed_point(out.blocks, out.fit.solution.iterate.point,
                                   structure, model, tree),
                       solver));
    if (richer.fit.has_diverged) continue;
    const double gain =
        out.fit.solution.objective - richer.fit.solution.objective;
    const double fraction = gain > added_count ? 1 - added_count / gain : 0;
    // The variances themselves are averaged. An average of their ratios to
    // sigma2 would be that of whichever fit has a sigma2 near zero.
    residual_variance +=
        fraction * (richer.fit.residual_variance - residual_variance);
    const double weight =
        fraction * richer.fit.residual_variance / residual_variance;
    for (std::size_t s = 0; s < out.covariances.size(); ++s) {
      richer.covariances[s] =
          weight * richer.covariances[s] + (1 - weight) * out.covariances[s];
    }
    out = std::move(richer);
  }
  return out;
}

}  // namespace metaridge
