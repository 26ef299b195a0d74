// The sparsity structure of the mixed-model equations of several factors.
//
// Factors are eliminated one after another. The levels of a factor that earlier
// eliminations have coupled form one dense supernode, whose boundary is the
// levels of later factors that it touches. Each level of the first factor, and
// of a nested one, is a supernode by itself. A crossed factor is a single one.
#ifndef METARIDGE_SHARED_EFFECTS_ELIMINATION_TREE_H
#define METARIDGE_SHARED_EFFECTS_ELIMINATION_TREE_H

#include <algorithm>
#include <optional>
#include <vector>

#include "linalg/dense.h"

namespace metaridge {

// Columns whose coefficients differ between levels. The ordinary fixed effects,
// and the curves of the mean, are factors with one level.
struct EffectFactor {
  // Each row's level, from 1; anything less for none. Null for one level.
  const int* levels = nullptr;
  Index level_count = 1;
  Matrix map;             // D x p, from the caller's columns
  bool is_fixed = false;  // is the prior flat?

  Index get_width() const { return map.cols(); }
  // From 0, or -1.
  int get_level(Index row) const {
    return levels == nullptr ? 0 : std::max(levels[row], 0) - 1;
  }
};

// The items with key k are items[starts[k]] to items[starts[k + 1] - 1].
struct Buckets {
  std::vector<Index> starts;
  std::vector<int> items;

  // Of the items with `key`, which ascend, the first that is at least `item`.
  const int* find_item(Index key, Index item) const {
    return std::lower_bound(items.data() + starts[key],
                            items.data() + starts[key + 1], item);
  }
};

// Its panel has a row for each own column and then for each boundary column.
struct Supernode {
  Index first_column;
  Index column_count;
  Index boundary_offset;  // into `boundary_columns`
  Index boundary_count;
  Index panel_offset;
  Index gram_offset;
  Index link_offset;  // into `links`
  int link_count;
  int stage;
  // If positive, the supernode is a level of the first stage that is eliminated
  // in the space of so many rows. Its panel is then a `RowPanel`.
  Index row_count;

  bool is_in_row_space() const { return row_count > 0; }
  // For a stage of that `width`. In row space, the last row has the response.
  Index get_gram_height(Index width) const {
    return width + boundary_count + (is_in_row_space() ? 1 : 0);
  }
  Index get_panel_height() const {
    return get_gram_height(column_count) + row_count;
  }
  Index get_panel_width() const {
    return is_in_row_space() ? row_count : column_count;
  }
};

// The `count` boundary columns of `source` from `first` on belong to `target`.
struct SupernodeLink {
  int source;
  int target;
  int first;
  int count;
  // Into `target_rows`: for every boundary column from `first` on, its row in
  // the panel of `target`.
  Index row_offset;
};

// One factor, whose columns are contiguous, level after level.
struct EliminationStage {
  std::size_t factor;  // the caller's index
  Index width;
  Index level_count;
  bool is_fixed;
  Index first_column = 0;
  Index first_node = 0;
  Index node_count = 0;
  Index max_node_size = 0;
  double flops = 0;                // of one factorisation
  std::vector<int> level_columns;  // the first column of each level
  std::vector<int> level_nodes;    // the supernode of each level
  Buckets rows_by_level;

  Index get_column_count() const { return width * level_count; }
  // Its entries of the column `x`, with a row for each of the caller's levels.
  Matrix extract_levels(const Matrix& x) const {
    return Matrix::NullaryExpr(level_count, width, [&](Index level, Index j) {
      return x(level_columns[level] + j);
    });
  }
  // Entries of column `j` of `x`, with a column per level in elimination order.
  // `x` has the last rows of `total_count`.
  template <typename Scalar>
  BasicView<Scalar> view_levels(const BasicView<Scalar>& x, Index j,
                                Index total_count) const {
    return {&x(first_column - (total_count - x.rows), j), width, level_count};
  }
};

struct EliminationTree {
  // Throws the EstimationError "dense_columns" if the columns of a supernode of
  // several levels, with its boundary, exceed `max_dense_columns`. If the
  // equations are summed in this process, `local_row_count` is the number of
  // leading rows that they have. Only then can a level be in row space.
  EliminationTree(const std::vector<EffectFactor>& factors, Index row_count,
                  Index max_dense_columns,
                  std::optional<Index> local_row_count = {});
  // The structure of W'W alone, for some of the rows of a tree whose stages
  // have `level_columns`. It cannot be factorised. Each level is a supernode,
  // or has the supernode -1 if it has no rows.
  EliminationTree(const std::vector<EffectFactor>& factors, Index row_count,
                  const std::vector<std::vector<int>>& level_columns);

  const int* get_boundary(const Supernode& node) const {
    return boundary_columns.data() + node.boundary_offset;
  }
  // Does `row` belong to a supernode in row space?
  bool is_in_row_space(const std::vector<EffectFactor>& factors,
                       Index row) const {
    if (!has_row_space_nodes) return false;
    const int level = factors[stages[0].factor].get_level(row);
    return level >= 0 && nodes[stages[0].level_nodes[level]].is_in_row_space();
  }
  // The row of the panel of `node` for one of its own or boundary columns.
  Index find_panel_row(const Supernode& node, Index column) const;

  std::vector<EliminationStage> stages;  // fixed factors come last
  std::vector<Supernode> nodes;
  std::vector<int> boundary_columns;  // ascending within a supernode
  std::vector<SupernodeLink> links;
  std::vector<int> target_rows;
  Buckets links_by_target;
  Index column_count = 0;
  Index fixed_count = 0;
  Index panel_entry_count = 0;
  Index gram_entry_count = 0;
  bool has_row_space_nodes = false;
};

}  // namespace metaridge

#endif
