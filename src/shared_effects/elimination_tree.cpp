#include "shared_effects/elimination_tree.h"

#include <limits>
#include <new>
#include <numeric>
#include <tuple>
#include <utility>

#include "runtime/error.h"

namespace metaridge {
namespace {

// A counting sort of 0 to `item_count` - 1. A negative key drops its item.
template <typename GetKey>
Buckets sort_into_buckets(Index item_count, Index key_count,
                          const GetKey& get_key) {
  Buckets out = {std::vector<Index>(key_count + 1), {}};
  for (Index item = 0; item < item_count; ++item) {
    if (const Index key = get_key(item); key >= 0) ++out.starts[key + 1];
  }
  std::partial_sum(out.starts.begin(), out.starts.end(), out.starts.begin());
  out.items.resize(out.starts.back());
  std::vector<Index> next = out.starts;
  for (Index item = 0; item < item_count; ++item) {
    if (const Index key = get_key(item); key >= 0)
      out.items[next[key]++] = static_cast<int>(item);
  }
  return out;
}

class DisjointSets {
 public:
  explicit DisjointSets(Index count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }
  // The least member of the set.
  int find_root(int item) {
    while (parents_[item] != item)
      item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void merge_sets(int first, int second) {
    const int a = find_root(first);
    const int b = find_root(second);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<int> parents_;
};

// Factors with more columns go first, which leaves the least to be dense.
std::vector<EliminationStage> order_stages(
    const std::vector<EffectFactor>& factors, Index row_count) {
  std::vector<EliminationStage> stages;
  for (std::size_t f = 0; f < factors.size(); ++f) {
    if (factors[f].get_width() * factors[f].level_count == 0) continue;
    stages.push_back({f, factors[f].get_width(), factors[f].level_count,
                      factors[f].is_fixed});
    stages.back().rows_by_level =
        sort_into_buckets(row_count, factors[f].level_count,
                          [&](Index row) { return factors[f].get_level(row); });
  }
  const auto get_key = [&](const EliminationStage& stage) {
    return std::tuple(stage.is_fixed, factors[stage.factor].levels == nullptr,
                      -stage.get_column_count());
  };
  std::stable_sort(stages.begin(), stages.end(),
                   [&](auto& a, auto& b) { return get_key(a) < get_key(b); });
  return stages;
}

// Finds the supernodes, with their boundaries as unsorted lists of levels.
class SymbolicAnalysis {
 public:
  SymbolicAnalysis(const std::vector<EffectFactor>& factors,
                   EliminationTree& tree, std::optional<Index> local_row_count)
      : factors_(factors),
        tree_(tree),
        local_row_count_(local_row_count),
        children_(tree.stages.size()) {
    for (const EliminationStage& stage : tree.stages)
      last_nodes_.emplace_back(stage.level_count, -1);
  }

  void add_stage(int s) {
    EliminationStage& stage = tree_.stages[s];
    stage.first_column = tree_.column_count;
    stage.first_node = static_cast<Index>(tree_.nodes.size());
    const std::vector<int> child_levels = merge_levels(s);
    const auto get_index = [&](Index level) {
      return stage.level_nodes[level] - stage.first_node;
    };
    const Buckets levels =
        sort_into_buckets(stage.level_count, stage.node_count, get_index);
    const Buckets children = sort_into_buckets(
        static_cast<Index>(child_levels.size()), stage.node_count,
        [&](Index child) { return get_index(child_levels[child]); });
    stage.level_columns.resize(stage.level_count);
    for (Index k = 0; k < stage.node_count; ++k) {
      if (k % kNodesPerInterruptCheck == 0) check_interrupt();
      Supernode node = {tree_.column_count};
      for (Index i = levels.starts[k]; i < levels.starts[k + 1]; ++i) {
        stage.level_columns[levels.items[i]] =
            static_cast<int>(tree_.column_count);
        tree_.column_count += stage.width;
        add_rows(s, levels.items[i]);
      }
      for (Index i = children.starts[k]; i < children.starts[k + 1]; ++i) {
        const int child = children_[s][children.items[i]];
        for (Index j = starts_[child]; j < starts_[child + 1]; ++j) {
          if (boundaries_[j].first > s) add_level(boundaries_[j]);
        }
      }
      node.column_count = tree_.column_count - node.first_column;
      node.stage = s;
      if (s == 0) node.row_count = choose_row_count(k);
      finish_node(node);
    }
  }

  void list_boundary_columns() {
    std::vector<int>& columns = tree_.boundary_columns;
    std::vector<std::tuple<int, int, int>> sorted;  // column, width, supernode
    for (std::size_t k = 0; k < tree_.nodes.size(); ++k) {
      if (k % kNodesPerInterruptCheck == 0) check_interrupt();
      Supernode& node = tree_.nodes[k];
      sorted.clear();
      for (Index j = starts_[k]; j < starts_[k + 1]; ++j) {
        const auto [s, level] = boundaries_[j];
        const EliminationStage& stage = tree_.stages[s];
        sorted.emplace_back(stage.level_columns[level], stage.width,
                            stage.level_nodes[level]);
      }
      std::sort(sorted.begin(), sorted.end());
      node.boundary_offset = static_cast<Index>(columns.size());
      node.link_offset = static_cast<Index>(tree_.links.size());
      int first = 0;
      for (const auto& [column, width, target] : sorted) {
        if (node.link_count == 0 || tree_.links.back().target != target) {
          tree_.links.push_back({static_cast<int>(k), target, first});
          ++node.link_count;
        }
        tree_.links.back().count += width;
        first += width;
        for (int j = 0; j < width; ++j) columns.push_back(column + j);
      }
    }
  }

 private:
  using Level = std::pair<int, int>;  // the stage, and the level of its factor
  static constexpr Index kNodesPerInterruptCheck = 256;

  // Assigns the levels to supernodes. Returns one level of each child.
  std::vector<int> merge_levels(int s) {
    EliminationStage& stage = tree_.stages[s];
    DisjointSets sets(stage.level_count);
    std::vector<int> child_levels;
    for (const int child : children_[s]) {
      int first = -1;
      for (Index j = starts_[child]; j < starts_[child + 1]; ++j) {
        if (boundaries_[j].first != s) continue;
        if (first < 0) first = boundaries_[j].second;
        sets.merge_sets(first, boundaries_[j].second);
      }
      child_levels.push_back(first);
    }
    for (int level = 0; level < stage.level_count; ++level) {
      const int root = sets.find_root(level);
      stage.level_nodes.push_back(
          root == level
              ? static_cast<int>(stage.first_node + stage.node_count++)
              : stage.level_nodes[root]);
    }
    return child_levels;
  }

  // `Supernode::row_count` for a level of the first stage. One without rows
  // gets a row of zeros.
  Index choose_row_count(Index level) const {
    // Calibrated with bench/width.R.
    constexpr Index kMinWidth = 16;
    const EliminationStage& stage = tree_.stages[0];
    if (!local_row_count_ || stage.is_fixed || stage.width < kMinWidth)
      return 0;
    const Index count =
        stage.rows_by_level.find_item(level, *local_row_count_) -
        stage.rows_by_level.find_item(level, 0);
    return 3 * count <= 2 * stage.width ? std::max<Index>(count, 1) : 0;
  }

  void add_level(Level level) {
    int& last_node = last_nodes_[level.first][level.second];
    if (last_node == static_cast<int>(tree_.nodes.size())) return;
    last_node = static_cast<int>(tree_.nodes.size());
    boundaries_.push_back(level);
  }

  void add_rows(int s, int level) {
    const Buckets& rows = tree_.stages[s].rows_by_level;
    for (int t = s + 1; t < static_cast<int>(tree_.stages.size()); ++t) {
      const EffectFactor& later = factors_[tree_.stages[t].factor];
      for (Index i = rows.starts[level]; i < rows.starts[level + 1]; ++i) {
        const int other = later.get_level(rows.items[i]);
        if (other >= 0) add_level({t, other});
        if (later.levels == nullptr) break;
      }
    }
  }

  void finish_node(Supernode node) {
    auto parent_stage = static_cast<int>(tree_.stages.size());
    for (auto j = static_cast<std::size_t>(starts_.back());
         j < boundaries_.size(); ++j) {
      parent_stage = std::min(parent_stage, boundaries_[j].first);
      node.boundary_count += tree_.stages[boundaries_[j].first].width;
    }
    starts_.push_back(static_cast<Index>(boundaries_.size()));
    if (node.boundary_count > 0)
      children_[parent_stage].push_back(static_cast<int>(tree_.nodes.size()));
    EliminationStage& stage = tree_.stages[node.stage];
    const Index height = node.get_panel_height();
    const Index width = node.get_panel_width();
    if (node.is_in_row_space()) tree_.has_row_space_nodes = true;
    node.panel_offset = tree_.panel_entry_count;
    node.gram_offset = tree_.gram_entry_count;
    tree_.panel_entry_count += height * width;
    tree_.gram_entry_count += node.get_gram_height(stage.width) * width;
    // The fixed cost of the calls for one supernode, in flops.
    constexpr double kOverheadFlops = 2000;
    stage.flops += kOverheadFlops + static_cast<double>(height * height) *
                                        static_cast<double>(width);
    stage.max_node_size = std::max(stage.max_node_size, node.column_count);
    tree_.nodes.push_back(node);
  }

  const std::vector<EffectFactor>& factors_;
  EliminationTree& tree_;
  std::optional<Index> local_row_count_;
  std::vector<std::vector<int>> children_;    // by the stage of their parent
  std::vector<std::vector<int>> last_nodes_;  // that listed each level
  std::vector<Level> boundaries_;
  std::vector<Index> starts_ = {0};  // of each supernode's boundary
};

void check_dense_columns(const EliminationTree& tree, Index max_dense_columns) {
  Index count = 0;
  for (const Supernode& node : tree.nodes) {
    if (node.column_count > tree.stages[node.stage].width)
      count = std::max(count, node.column_count + node.boundary_count);
  }
  if (count <= max_dense_columns) return;
  throw EstimationError(
      "dense_columns",
      {static_cast<double>(count), static_cast<double>(max_dense_columns),
       sizeof(double) * static_cast<double>(tree.panel_entry_count +
                                            tree.gram_entry_count)});
}

}  // namespace

EliminationTree::EliminationTree(const std::vector<EffectFactor>& factors,
                                 Index row_count, Index max_dense_columns,
                                 std::optional<Index> local_row_count)
    : stages(order_stages(factors, row_count)) {
  Index total_count = 0;
  for (const EliminationStage& stage : stages) {
    total_count += stage.get_column_count();
    if (stage.is_fixed) fixed_count += stage.get_column_count();
  }
  if (total_count > std::numeric_limits<int>::max()) throw std::bad_alloc();
  SymbolicAnalysis analysis(factors, *this, local_row_count);
  for (int s = 0; s < static_cast<int>(stages.size()); ++s)
    analysis.add_stage(s);
  check_dense_columns(*this, max_dense_columns);
  analysis.list_boundary_columns();
  for (SupernodeLink& link : links) {
    link.row_offset = static_cast<Index>(target_rows.size());
    const Supernode& source = nodes[link.source];
    for (Index i = link.first; i < source.boundary_count; ++i) {
      target_rows.push_back(static_cast<int>(
          find_panel_row(nodes[link.target], get_boundary(source)[i])));
    }
  }
  links_by_target = sort_into_buckets(
      static_cast<Index>(links.size()), static_cast<Index>(nodes.size()),
      [&](Index link) { return links[link].target; });
}

EliminationTree::EliminationTree(
    const std::vector<EffectFactor>& factors, Index row_count,
    const std::vector<std::vector<int>>& level_columns)
    : stages(order_stages(factors, row_count)) {
  for (std::size_t s = 0; s < stages.size(); ++s) {
    EliminationStage& stage = stages[s];
    stage.level_columns = level_columns.at(s);
    column_count += stage.get_column_count();
    const auto& [starts, rows] = stage.rows_by_level;
    std::vector<int> columns;
    for (Index level = 0; level < stage.level_count; ++level) {
      const bool has_rows = starts[level] < starts[level + 1];
      stage.level_nodes.push_back(has_rows ? static_cast<int>(nodes.size())
                                           : -1);
      if (!has_rows) continue;
      Supernode node = {stage.level_columns.at(level), stage.width,
                        static_cast<Index>(boundary_columns.size())};
      for (std::size_t t = s + 1; t < stages.size(); ++t) {
        columns.clear();
        for (Index i = starts[level]; i < starts[level + 1]; ++i) {
          const int other = factors[stages[t].factor].get_level(rows[i]);
          if (other >= 0) columns.push_back(level_columns.at(t).at(other));
        }
        std::sort(columns.begin(), columns.end());
        columns.erase(std::unique(columns.begin(), columns.end()),
                      columns.end());
        for (const int column : columns) {
          for (int j = 0; j < stages[t].width; ++j)
            boundary_columns.push_back(column + j);
          node.boundary_count += stages[t].width;
        }
      }
      node.gram_offset = gram_entry_count;
      node.stage = static_cast<int>(s);
      gram_entry_count += (stage.width + node.boundary_count) * stage.width;
      nodes.push_back(node);
    }
  }
}

Index EliminationTree::find_panel_row(const Supernode& node,
                                      Index column) const {
  if (column < node.first_column + node.column_count)
    return column - node.first_column;
  const int* boundary = get_boundary(node);
  return node.column_count +
         (std::lower_bound(boundary, boundary + node.boundary_count, column) -
          boundary);
}

}  // namespace metaridge
