#include "shared_effects/factor_diagnosis.h"

#include <algorithm>
#include <utility>

#include "shared_effects/profiled_deviance.h"

namespace metaridge {
namespace {

// The columns of a stage's terms, without its curves, among the standardised.
std::pair<Index, Index> get_term_columns(const FactorModel& model,
                                         const EliminationStage& stage) {
  if (stage.is_fixed) return {0, 0};
  const Index first = model.first_columns[stage.factor];
  return {first, model.first_columns[stage.factor + 1] - first};
}

// Is there a random effect of which the fixed effects leave no information? Any
// variances serve, since that depends on the design alone.
bool has_absorbed_factor(const FactorModel& model, const EliminationTree& tree,
                         const NormalEquations& equations) {
  constexpr double kMinInformationFraction = 1e-6;
  const auto is_at_risk = [&](const EliminationStage& stage) {
    return get_term_columns(model, stage).second > 0 &&
           stage.level_count <= tree.fixed_count;
  };
  if (std::none_of(tree.stages.begin(), tree.stages.end(), is_at_risk))
    return false;
  ProfiledDeviance deviance(tree, equations, FixedEffects::estimated, 1.0);
  Matrices covariances;
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    const Index p = tree.stages[s].width;
    covariances.push_back(
        Matrix::Identity(p, p) *
        (is_at_risk(tree.stages[s]) ? deviance.get_sampling_variance(s) : 0));
  }
  if (deviance.compute_value(covariances, VarianceFloor::derivatives) ==
      kInfinity)
    return false;
  const Matrices informations = deviance.compute_score_moments().expected;
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    if (!is_at_risk(tree.stages[s])) continue;
    const auto [first, count] = get_term_columns(model, tree.stages[s]);
    const Matrix factor = compute_inverse_factor(
        equations.row_count *
            model.columns.second_moments.block(first, first, count, count),
        kRankTolerance / kMinInformationFraction);
    if (compute_eigenvalues(
            compute_sandwich(factor,
                             informations[s].topLeftCorner(count, count)))
            .minCoeff() < kMinInformationFraction)
      return true;
  }
  return false;
}

// Do the two factors group the rows alike?
bool has_same_partition(const EliminationStage& stage,
                        const EffectFactor& other) {
  if (stage.level_count != other.level_count) return false;
  const auto& [starts, rows] = stage.rows_by_level;
  for (Index level = 0; level < stage.level_count; ++level) {
    for (Index i = starts[level] + 1; i < starts[level + 1]; ++i) {
      if (other.get_level(rows[i]) != other.get_level(rows[i - 1]))
        return false;
    }
  }
  return true;
}

// Is one standardised column in both?
bool has_common_column(const FactorModel& model, const EliminationStage& a,
                       const EliminationStage& b) {
  constexpr double kMinCorrelation = 1 - 1e-9;
  const auto [first_a, count_a] = get_term_columns(model, a);
  const auto [first_b, count_b] = get_term_columns(model, b);
  return (model.columns.second_moments.block(first_a, first_b, count_a, count_b)
              .array()
              .abs() > kMinCorrelation)
      .any();
}

}  // namespace

// From the variance inflation factors of the fixed effects alone.
bool has_aliased_levels(const FactorModel& model, FactorSource& source,
                        Index max_dense_columns) {
  constexpr double kMaxInflation = 1e8;
  const std::vector<EffectFactor> factors(
      model.factors.begin() +
          static_cast<Index>(model.spec.random_factors.size()),
      model.factors.end());
  const EliminationTree tree(factors, source.get_pattern_count(),
                             max_dense_columns);
  const NormalEquations equations =
      source.sum_equations(tree, factors, model.columns.transform);
  Matrices identities;
  for (const EliminationStage& stage : tree.stages)
    identities.push_back(Matrix::Identity(stage.width, stage.width));
  SupernodalCholesky cholesky(tree);
  if (!cholesky.factorise_equations(equations, std::move(identities)))
    return true;
  cholesky.invert_equations(FixedEffects::estimated);
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    const EliminationStage& stage = tree.stages[s];
    for (int level = 0; level < stage.level_count; ++level) {
      const Supernode& node = tree.nodes[stage.level_nodes[level]];
      const ConstView gram =
          equations.get_gram(tree, node)
              .slice_cols(stage.level_columns[level] - node.first_column,
                          stage.width);
      const ConstView inverse = cholesky.get_covariance(s, level, s, level);
      for (Index j = 0; j < stage.width; ++j) {
        if (!(gram(j, j) * inverse(j, j) < kMaxInflation)) return true;
      }
    }
  }
  return false;
}

std::string diagnose_factors(const FactorModel& model,
                             const EliminationTree& tree,
                             const NormalEquations& equations,
                             bool has_known_residual_variance) {
  if (model.columns.has_constant_response) return "constant_response";
  if (has_absorbed_factor(model, tree, equations)) return "absorbed_by_mean";
  for (const EliminationStage& stage : tree.stages) {
    const auto [first, count] = get_term_columns(model, stage);
    if (!has_known_residual_variance &&
        static_cast<double>(stage.level_count) == equations.row_count &&
        model.columns.intercept_mask.segment(first, count).any())
      return "residual_variance";
    for (const EliminationStage& other : tree.stages) {
      if (other.factor < stage.factor &&
          has_common_column(model, stage, other) &&
          has_same_partition(stage, model.factors[other.factor]))
        return "equal_factors";
    }
  }
  return "";
}

}  // namespace metaridge
