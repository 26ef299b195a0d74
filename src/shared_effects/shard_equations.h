// Between the driver's tree, which has all levels, and a shard's, which has the
// blocks of its own rows.
#ifndef METARIDGE_SHARED_EFFECTS_SHARD_EQUATIONS_H
#define METARIDGE_SHARED_EFFECTS_SHARD_EQUATIONS_H

#include <vector>

#include "passes/factor_passes.h"
#include "shared_effects/normal_equations.h"

namespace metaridge {

// On the driver.
FactorLayout describe_layout(const EliminationTree& tree,
                             const std::vector<EffectFactor>& factors);
// For each of the shards' `grams`, its index among those of `tree`.
std::vector<Index> locate_entries(const EliminationTree& tree,
                                  const Gathered& pattern);
NormalEquations merge_equations(const EliminationTree& tree,
                                const std::vector<Index>& entry_indices,
                                ShardEquations sums);

// On a shard. Throws std::invalid_argument unless its rows fit the layout.
std::vector<EffectFactor> attach_levels(const FactorLayout& layout,
                                        const FactorShard& shard);
ShardEquations export_equations(const EliminationTree& tree,
                                const NormalEquations& equations);

}  // namespace metaridge

#endif
