#include "shared_effects/factor_source.h"

#include <cmath>
#include <stdexcept>

#include "shared_effects/shard_equations.h"

namespace metaridge {
namespace {

NormalEquations sum_own_equations(const EliminationTree& tree,
                                  const std::vector<EffectFactor>& factors,
                                  const FactorRows& rows,
                                  const TaskStore& store,
                                  const ColumnTransform& transform,
                                  TaskWeighting weighting) {
  Matrix compressed = compress_rows(tree, factors, rows.design);
  Vector response = as_eigen_map(rows.response);
  multiply_into(response, rows.design, transform.map.rightCols(1),
                Transpose::none, kSubtract);
  response /= transform.scale;
  if (weighting == TaskWeighting::stored) {
    for (Index task = 0; task < store.data.get_task_count(); ++task) {
      const double root = std::sqrt(store.weights.at(task));
      for (Index i = 0; i < store.data.get_task_size(task); ++i) {
        const Index row = store.data.get_row_index(task, i);
        compressed.col(row) *= root;
        response[row] *= root;
      }
    }
  }
  return {tree, factors, compressed, response};
}

}  // namespace

FactorSource::FactorSource(const FactorRows& rows, TaskData tasks)
    : rows_(rows),
      store_(std::make_unique<TaskStore>(std::move(tasks))),
      tasks_(*store_),
      pattern_count_(rows.design.rows) {}

Standardisation FactorSource::standardise_rows(const ModelSpec& spec,
                                               ColumnScaling scaling) {
  if (is_sharded()) return standardise_columns(tasks_, spec, scaling);
  // Standardisation pools the rows, so contiguous runs serve as its tasks.
  const Index row_count = rows_.design.rows;
  std::vector<int> sizes(row_count / kBatchRows, kBatchRows);
  if (row_count % kBatchRows > 0)
    sizes.push_back(static_cast<int>(row_count % kBatchRows));
  TaskStore store(TaskData({rows_.design, rows_.response.data}, sizes.data(),
                           static_cast<Index>(sizes.size()), nullptr));
  TaskAggregator aggregator(store);
  return standardise_columns(aggregator, spec, scaling);
}

NormalEquations FactorSource::sum_equations(
    const EliminationTree& tree, const std::vector<EffectFactor>& factors,
    const ColumnTransform& transform, TaskWeighting weighting) {
  if (!is_sharded()) {
    return sum_own_equations(tree, factors, rows_, *store_, transform,
                             weighting);
  }
  ShardEquations sums = tasks_.run_pass(NormalEquationsPass{
      describe_layout(tree, factors), transform, weighting});
  const std::vector<Index> indices = locate_entries(tree, sums.pattern);
  return merge_equations(tree, indices, std::move(sums));
}

FactorShard& get_factor_shard(const TaskStore& store) {
  if (store.factor_shard == nullptr)
    throw std::logic_error("The shard has no levels of shared effects.");
  return *store.factor_shard;
}

ShardEquations NormalEquationsPass::compute_result(
    const TaskStore& store, const RowsHandle& /*handle*/) const {
  const FactorShard& shard = get_factor_shard(store);
  const std::vector<EffectFactor> factors = attach_levels(layout, shard);
  const EliminationTree tree(factors, shard.rows.design.rows,
                             layout.level_columns);
  return export_equations(tree, sum_own_equations(tree, factors, shard.rows,
                                                  store, transform, weighting));
}

}  // namespace metaridge
