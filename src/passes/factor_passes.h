// The passes for models with shared effects, which shared_effects/ and
// families/ define. The driver holds the sparse equations, and the shards hold
// the rows.
#ifndef METARIDGE_PASSES_FACTOR_PASSES_H
#define METARIDGE_PASSES_FACTOR_PASSES_H

#include <memory>
#include <vector>

#include "data/task_store.h"

namespace metaridge {

// The rows of one process, in the caller's order.
struct FactorRows {
  ConstView design;
  ConstView response;
  ConstView extras;  // for a family: each row's offset and weight, or empty
};

class ShardSites;  // in families/shard_sites.h

struct FactorShard {
  FactorRows rows;
  // Each row's level in every factor that has levels, as in `EffectFactor`.
  std::vector<const int*> levels;
  std::shared_ptr<ShardSites> sites;
};

// An `EffectFactor` without its rows.
struct FactorDescription {
  bool has_levels = false;
  Index level_count = 1;
  Matrix map;
  bool is_fixed = false;
  METARIDGE_FIELDS(has_levels, level_count, map, is_fixed)
};

// What a shard needs to number its columns as the driver's tree does. The
// factors that have levels take the last of the shard's `levels`, in order.
struct FactorLayout {
  std::vector<FactorDescription> factors;
  std::vector<std::vector<int>> level_columns;  // by stage
  METARIDGE_FIELDS(factors, level_columns)
};

// Normal equations in a form that adds over shards.
struct ShardEquations {
  // For each level with rows: its stage, its index, the number of its boundary
  // columns, and those columns.
  Gathered pattern;
  Gathered grams;         // as in `NormalEquations`, in the order of `pattern`
  Gathered entry_counts;  // of each shard's `grams`
  Vector response_products;
  double sum_of_squares = 0;
  double row_count = 0;
  METARIDGE_FIELDS(pattern, grams, entry_counts, response_products,
                   sum_of_squares, row_count)
};

struct NormalEquationsPass {
  static constexpr const char* kName = "normal_equations";
  FactorLayout layout;
  ColumnTransform transform;  // of which the offset and the scale apply
  TaskWeighting weighting = TaskWeighting::equal;
  METARIDGE_FIELDS(layout, transform, weighting)

  using Result = ShardEquations;

  Result compute_result(const TaskStore& store, const RowsHandle& handle) const;
};

struct OpenSitesPass {
  static constexpr const char* kName = "open_sites";
  FactorLayout layout;
  Matrix fixed_basis;
  FamilyKind kind = FamilyKind::logit;
  METARIDGE_FIELDS(layout, fixed_basis, kind)

  using Result = NoResult;

  Result compute_result(TaskStore& store, const RowsHandle& handle) const;
};

// The calls that `RemoteSites` serialises, and the result of the last.
struct CallSitesPass {
  static constexpr const char* kName = "call_sites";
  Payload calls;
  METARIDGE_FIELDS(calls)

  using Result = Gathered;

  Result compute_result(TaskStore& store, const RowsHandle& handle) const;
};

}  // namespace metaridge

#endif
