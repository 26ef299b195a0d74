#include "shared_effects/shard_equations.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace metaridge {

FactorLayout describe_layout(const EliminationTree& tree,
                             const std::vector<EffectFactor>& factors) {
  FactorLayout layout;
  for (const EffectFactor& factor : factors) {
    layout.factors.push_back({factor.levels != nullptr, factor.level_count,
                              factor.map, factor.is_fixed});
  }
  for (const EliminationStage& stage : tree.stages)
    layout.level_columns.push_back(stage.level_columns);
  return layout;
}

std::vector<Index> locate_entries(const EliminationTree& tree,
                                  const Gathered& pattern) {
  PayloadReader reader(pattern.values);
  std::vector<Index> indices;
  std::vector<Index> rows;
  while (!reader.is_at_end()) {
    const EliminationStage& stage =
        tree.stages.at(reader.read_value<std::size_t>());
    const auto level = reader.read_value<std::size_t>();
    const Supernode& node = tree.nodes[stage.level_nodes.at(level)];
    const Index p = stage.width;
    const Index height = p + node.boundary_count;
    rows.clear();
    for (Index i = 0; i < p; ++i) rows.push_back(i);
    for (auto count = reader.read_value<Index>(); count > 0; --count) {
      const auto column = reader.read_value<Index>();
      const Index row = tree.find_panel_row(node, column) - node.column_count;
      if (row < 0 || row >= node.boundary_count ||
          tree.get_boundary(node)[row] != column)
        throw std::logic_error("A shard has levels that the tree lacks.");
      rows.push_back(p + row);
    }
    const Index first = stage.level_columns[level] - node.first_column;
    for (Index j = first; j < first + p; ++j) {
      for (const Index row : rows)
        indices.push_back(node.gram_offset + j * height + row);
    }
  }
  return indices;
}

NormalEquations merge_equations(const EliminationTree& tree,
                                const std::vector<Index>& entry_indices,
                                ShardEquations sums) {
  if (entry_indices.size() != sums.grams.values.size() ||
      sums.response_products.size() != tree.column_count)
    throw std::length_error("The shards' equations differ from the tree.");
  NormalEquations out(tree);
  for (std::size_t i = 0; i < entry_indices.size(); ++i)
    out.grams[entry_indices[i]] += sums.grams.values[i];
  out.response_products = std::move(sums.response_products);
  out.sum_of_squares = sums.sum_of_squares;
  out.row_count = sums.row_count;
  return out;
}

std::vector<EffectFactor> attach_levels(const FactorLayout& layout,
                                        const FactorShard& shard) {
  const ConstView& design = shard.rows.design;
  std::vector<EffectFactor> factors(layout.factors.size());
  std::size_t unused_count = shard.levels.size();
  for (std::size_t f = factors.size(); f-- > 0;) {
    const FactorDescription& factor = layout.factors[f];
    const int* levels =
        factor.has_levels ? shard.levels.at(--unused_count) : nullptr;
    if (factor.map.rows() != design.cols ||
        (factor.has_levels &&
         std::any_of(levels, levels + design.rows,
                     [&](int level) { return level > factor.level_count; })))
      throw std::invalid_argument("The shard's rows differ from the layout.");
    factors[f] = {levels, factor.level_count, factor.map, factor.is_fixed};
  }
  return factors;
}

ShardEquations export_equations(const EliminationTree& tree,
                                const NormalEquations& equations) {
  const Vector& grams = equations.grams;
  ShardEquations out = {{},
                        {{grams.data(), grams.data() + grams.size()}},
                        {{static_cast<double>(grams.size())}},
                        equations.response_products,
                        equations.sum_of_squares,
                        equations.row_count};
  Payload& pattern = out.pattern.values;
  for (std::size_t s = 0; s < tree.stages.size(); ++s) {
    const EliminationStage& stage = tree.stages[s];
    for (Index level = 0; level < stage.level_count; ++level) {
      if (stage.level_nodes[level] < 0) continue;
      const Supernode& node = tree.nodes[stage.level_nodes[level]];
      write_value(s, pattern);
      write_value(level, pattern);
      write_value(node.boundary_count, pattern);
      pattern.insert(pattern.end(), tree.get_boundary(node),
                     tree.get_boundary(node) + node.boundary_count);
    }
  }
  return out;
}

}  // namespace metaridge
