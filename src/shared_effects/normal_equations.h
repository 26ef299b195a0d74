// The cross-products of the sparse design W, which has the columns of every
// level of every factor. They are all that the likelihood reads of the rows.
#ifndef METARIDGE_SHARED_EFFECTS_NORMAL_EQUATIONS_H
#define METARIDGE_SHARED_EFFECTS_NORMAL_EQUATIONS_H

#include <vector>

#include "shared_effects/elimination_tree.h"

namespace metaridge {

// The nonzero entries of the rows of W: a column for each row, with the entries
// of each stage in order, and then those that `further_map` gives.
Matrix compress_rows(const EliminationTree& tree,
                     const std::vector<EffectFactor>& factors,
                     const ConstView& design, const Matrix& further_map = {});

// Copies the compressed `entries` of `row` to their indices in `out`, which has
// zeros for the own and boundary columns of its `node` in the first stage.
void expand_row(const EliminationTree& tree,
                const std::vector<EffectFactor>& factors, const Supernode& node,
                Index row, const double* entries, double* out);

struct NormalEquations {
  // Of no rows.
  explicit NormalEquations(const EliminationTree& tree)
      : grams(Vector::Zero(tree.gram_entry_count)),
        response_products(Vector::Zero(tree.column_count)) {}
  // Of the first `response.size()` of the compressed `rows`. Later rows only
  // reserve their entries, for `compute_row_variances`.
  NormalEquations(const EliminationTree& tree,
                  const std::vector<EffectFactor>& factors,
                  const ConstView& rows, const Vector& response) {
    sum_rows(tree, factors, rows, response);
  }
  NormalEquations() = default;

  // Replaces the sums by those, and reuses their memory. Unless `scales` is
  // null, it has a multiplier for each of `rows`; `response` is already scaled.
  void sum_rows(const EliminationTree& tree,
                const std::vector<EffectFactor>& factors, const ConstView& rows,
                const Vector& response, const double* scales = nullptr);

  // A column for each of the supernode's. The first p rows hold the diagonal
  // block of each level, and the others belong to the boundary. A supernode in
  // row space has its rows of (W, y) instead, as columns, and all sums lack
  // those rows.
  ConstView get_gram(const EliminationTree& tree, const Supernode& node) const {
    return {grams.data() + node.gram_offset,
            node.get_gram_height(tree.stages[node.stage].width),
            node.get_panel_width()};
  }

  // The mean products of a stage's columns, over all rows.
  Matrix compute_second_moments(const EliminationTree& tree,
                                std::size_t s) const;

  Vector grams;               // W'W
  Vector response_products;   // W'y
  double sum_of_squares = 0;  // y'y
  double row_count = 0;
};

// W effects, for the compressed `rows`, which are those from `first_row` on.
Vector multiply_rows(const EliminationTree& tree,
                     const std::vector<EffectFactor>& factors,
                     const ConstView& rows, Index first_row,
                     const Vector& effects);

}  // namespace metaridge

#endif
