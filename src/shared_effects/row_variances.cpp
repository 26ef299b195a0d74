// The posterior variances of rows, from the inverted equations.
#include <algorithm>

#include "shared_effects/supernodal_cholesky.h"

namespace metaridge {
namespace {

double compute_quadratic_form(const ConstView& lower, const double* x) {
  double total = 0;
  for (Index j = 0; j < lower.cols; ++j) {
    double below = 0;
    for (Index i = j + 1; i < lower.rows; ++i) below += lower(i, j) * x[i];
    total += x[j] * (lower(j, j) * x[j] + 2 * below);
  }
  return total;
}

double compute_bilinear_form(const double* left, const ConstView& a,
                             const double* right) {
  double total = 0;
  for (Index j = 0; j < a.cols; ++j) {
    for (Index i = 0; i < a.rows; ++i) total += left[i] * a(i, j) * right[j];
  }
  return total;
}

}  // namespace

Vector compute_row_variances(const EliminationTree& tree,
                             const std::vector<EffectFactor>& factors,
                             const Vector& covariances, const ConstView& rows,
                             Index first_row) {
  const auto compute_variance = [&](Index row) {
    const auto get_level = [&](std::size_t s) {
      return factors[tree.stages[s].factor].get_level(first_row + row);
    };
    double total = 0;
    const double* own = rows.data + row * rows.stride;
    for (std::size_t s = 0; s < tree.stages.size();
         own += tree.stages[s++].width) {
      const int level = get_level(s);
      if (level < 0) continue;
      const Index p = tree.stages[s].width;
      const Supernode& node = tree.nodes[tree.stages[s].level_nodes[level]];
      const ConstView block =
          ConstView(covariances.data() + node.gram_offset,
                    p + node.boundary_count, node.column_count)
              .slice_cols(
                  tree.stages[s].level_columns[level] - node.first_column, p);
      total += compute_quadratic_form(block.slice_rows(0, p), own);
      const double* other = own + p;
      for (std::size_t t = s + 1; t < tree.stages.size();
           other += tree.stages[t++].width) {
        if (get_level(t) < 0) continue;
        const EliminationStage& later = tree.stages[t];
        const Index first =
            tree.find_panel_row(node, later.level_columns[get_level(t)]) -
            node.column_count + p;
        total += 2 * compute_bilinear_form(
                         other, block.slice_rows(first, later.width), own);
      }
    }
    return std::max(total, 0.0);
  };
  constexpr Index kRowsPerInterruptCheck = 1024;
  constexpr Index kSearchFlops = 300;
  Vector out(rows.cols);
  sum_in_parallel(
      rows.cols,
      static_cast<double>(rows.cols * (kSearchFlops + rows.rows * rows.rows)),
      NoResult(), [&](Index first, Index last, NoResult&) {
        for (Index row = first; row < last; ++row) {
          if (row % kRowsPerInterruptCheck == 0) check_interrupt();
          if (!tree.is_in_row_space(factors, first_row + row))
            out[row] = compute_variance(row);
        }
      });
  return out;
}

// A row (z, c) of a level in row space has the variance |a|^2 - |H a|^2 +
// g' cov_bb g, for a = Lambda' z and g = c - (M B)' H a.
Vector SupernodalCholesky::compute_variances(
    const std::vector<EffectFactor>& factors, const ConstView& rows,
    Index first_row) const {
  constexpr Index kBatchSize = 128;
  Vector out = compute_row_variances(tree_, factors, extract_covariances(),
                                     rows, first_row);
  if (!tree_.has_row_space_nodes) return out;
  const EliminationStage& stage = tree_.stages[0];
  const Index p = stage.width;
  const auto compute_batch = [&](const Supernode& node, const int* indices,
                                 Index count, Workspaces& workspaces) {
    const RowPanel panel(get_panel(node), p);
    const View batch = workspaces[0].get_view(p + node.boundary_count, count);
    as_eigen_map(batch).setZero();
    for (Index i = 0; i < count; ++i) {
      expand_row(tree_, factors, node, indices[i],
                 &rows(0, indices[i] - first_row), &batch(0, i));
    }
    const View products = workspaces[1].get_view(batch.rows, count);
    const View scaled = products.slice_rows(0, p);
    const View weighted = products.slice_rows(p, node.boundary_count);
    const View loadings = batch.slice_rows(p, node.boundary_count);
    const View projected = workspaces[2].get_view(node.row_count, count);
    lambdas_[0].multiply_columns(scaled, batch.slice_rows(0, p),
                                 Transpose::left);
    multiply_into(projected, panel.own, scaled, Transpose::left);
    multiply_into(loadings, panel.boundary, projected, Transpose::none,
                  kSubtract);
    multiply_by_boundary_covariance(node, weighted, loadings, workspaces[3]);
    for (Index i = 0; i < count; ++i) {
      out[indices[i] - first_row] = std::max(
          sum_squares(scaled.slice_cols(i, 1)) -
              sum_squares(projected.slice_cols(i, 1)) +
              as_eigen_map(loadings).col(i).dot(as_eigen_map(weighted).col(i)),
          0.0);
    }
  };
  sum_over_nodes(
      stage, NoResult(), [&](Index level, Workspaces& workspaces, NoResult&) {
        const Supernode& node = tree_.nodes[level];
        if (!node.is_in_row_space()) return;
        const int* first = stage.rows_by_level.find_item(level, first_row);
        const int* last =
            stage.rows_by_level.find_item(level, first_row + rows.cols);
        while (first < last) {
          const Index count = std::min<Index>(kBatchSize, last - first);
          if (count == kBatchSize) check_interrupt();
          compute_batch(node, first, count, workspaces);
          first += count;
        }
      });
  return out;
}

}  // namespace metaridge
