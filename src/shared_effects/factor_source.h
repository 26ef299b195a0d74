// The rows of a model with shared effects, in this process or on shards.
#ifndef METARIDGE_SHARED_EFFECTS_FACTOR_SOURCE_H
#define METARIDGE_SHARED_EFFECTS_FACTOR_SOURCE_H

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "model/standardisation.h"
#include "passes/factor_passes.h"
#include "shared_effects/normal_equations.h"

namespace metaridge {

class FactorSource {
 public:
  // `tasks` has the same rows, by the levels of the task factor.
  FactorSource(const FactorRows& rows, TaskData tasks);
  // The factors' `levels` then have an entry for each of the `pattern_count`
  // combinations of levels that occur in a row.
  FactorSource(TaskAggregator shards, Index pattern_count)
      : tasks_(std::move(shards)), pattern_count_(pattern_count) {}

  bool is_sharded() const { return store_ == nullptr; }
  const FactorRows& get_local_rows() const { return rows_; }
  TaskAggregator& get_tasks() { return tasks_; }
  // The length of each factor's `levels`.
  Index get_pattern_count() const { return pattern_count_; }
  // Empty for shards.
  std::optional<Index> get_local_row_count() const {
    return is_sharded() ? std::nullopt : std::optional(pattern_count_);
  }

  Standardisation standardise_rows(const ModelSpec& spec,
                                   ColumnScaling scaling);
  // For the response that `transform` standardises. The stored weights are
  // those of `WeighTasksPass`.
  NormalEquations sum_equations(const EliminationTree& tree,
                                const std::vector<EffectFactor>& factors,
                                const ColumnTransform& transform,
                                TaskWeighting weighting = TaskWeighting::equal);

 private:
  FactorRows rows_;
  std::unique_ptr<TaskStore> store_;
  TaskAggregator tasks_;
  Index pattern_count_;
};

// Throws std::logic_error if the store has no levels.
FactorShard& get_factor_shard(const TaskStore& store);

}  // namespace metaridge

#endif
