#include "shared_effects/condition_effects.h"

#include <stdexcept>
#include <utility>

namespace metaridge {
namespace {

Matrix extract_level_covariances(const std::vector<EffectFactor>& factors,
                                 const EliminationTree& tree,
                                 const SupernodalCholesky& inverse,
                                 std::size_t s) {
  const EliminationStage& stage = tree.stages[s];
  const std::size_t last = tree.stages.size() - 1;
  const Index p = stage.width;
  const Index q =
      factors[tree.stages[last].factor].levels == nullptr && s != last
          ? tree.stages[last].width
          : 0;
  Matrix out = Matrix::Zero(p + q, p * stage.level_count);
  const Matrix prior = compute_symmetric_product(
      inverse.get_lambda(s), inverse.get_lambda(s), Transpose::right);
  const auto copy_level = [&](int level) {
    const Supernode& node = tree.nodes[stage.level_nodes[level]];
    auto block = out.middleCols(level * p, p);
    const bool has_last_factor = q > 0 && node.boundary_count > 0;
    if (node.is_in_row_space()) {
      check_interrupt();
      const Matrix change = inverse.compute_covariance_change(node);
      block.topRows(p) = prior + change.topRows(p);
      if (has_last_factor) block.bottomRows(q) = change.bottomRows(q);
    } else {
      copy_into(block, inverse.get_covariance(s, level, s, level));
      if (has_last_factor)
        copy_into(block.bottomRows(q),
                  inverse.get_covariance(s, level, last, 0));
    }
    mirror_lower(block.topRows(p));
  };
  sum_in_parallel(stage.level_count, stage.flops, NoResult(),
                  [&](Index first, Index end, NoResult&) {
                    for (Index level = first; level < end; ++level)
                      copy_level(static_cast<int>(level));
                  });
  return out;
}

}  // namespace

Record record_level_covariances(const std::vector<EffectFactor>& factors,
                                const EliminationTree& tree,
                                const SupernodalCholesky& inverse) {
  Record covariances(factors.size(), {"", Matrix()});
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    covariances[tree.stages[s].factor].value =
        extract_level_covariances(factors, tree, inverse, s);
  }
  return covariances;
}

Record condition_effects(const ConditioningProblem& problem) {
  const std::vector<EffectFactor>& factors = problem.factors;
  const EliminationTree tree(factors, problem.design.rows,
                             problem.max_dense_columns,
                             problem.response.size());
  const Matrix rows = compress_rows(tree, factors, problem.design);
  const NormalEquations equations(tree, factors, rows, problem.response);
  Matrices lambdas;
  for (const EliminationStage& stage : tree.stages)
    lambdas.push_back(problem.lambdas[stage.factor]);
  SupernodalCholesky cholesky(tree);
  if (!cholesky.factorise_equations(equations, std::move(lambdas)))
    throw std::overflow_error("the mixed-model equations");
  const Vector effects = cholesky.solve_response(equations).first.scaled;
  const Index first_query = problem.response.size();
  const ConstView queries =
      ConstView(rows).slice_cols(first_query, rows.cols() - first_query);
  Record level_effects(factors.size(), {"", Matrix()});
  for (const EliminationStage& stage : tree.stages)
    level_effects[stage.factor].value = stage.extract_levels(effects);
  Record out = {{"effects", std::move(level_effects)},
                {"means", to_std_vector(multiply_rows(tree, factors, queries,
                                                      first_query, effects))}};
  if (!problem.needs_covariances) return out;
  cholesky.invert_equations(FixedEffects::estimated);
  out.push_back({"variances", to_std_vector(cholesky.compute_variances(
                                  factors, queries, first_query))});
  if (queries.cols == 0) {
    out.push_back(
        {"covariances", record_level_covariances(factors, tree, cholesky)});
  }
  return out;
}

}  // namespace metaridge
