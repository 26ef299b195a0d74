// The factorisation. The solves are in supernodal_solves.cpp, and the inverse
// in selected_inverse.cpp.
#include "shared_effects/supernodal_cholesky.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/blocked_cholesky.h"
#include "linalg/cholesky.h"

namespace metaridge {
namespace {

// So many columns of a large panel stay in the cache while they are updated.
// Calibrated with bench/factors.R.
constexpr Index kUpdateColumns = 64;

void load_gram(const View& panel, const ConstView& gram, Index width) {
  const Index size = panel.cols;
  for (Index j = 0; j < size; ++j) {
    std::fill_n(&panel(0, j), size, 0.0);
    std::copy_n(&gram(0, j), width, &panel(j - j % width, j));
    std::copy_n(&gram(0, j) + width, gram.rows - width, &panel(0, j) + size);
  }
}

}  // namespace

void transform_panel(const View& panel, const Matrix& lambda, bool is_diagonal,
                     Workspace& workspace) {
  const Index p = lambda.rows();
  const Index size = panel.cols;
  if (is_diagonal) {
    for (Index j = 0; j < size; ++j) {
      const double scale = lambda(j % p, j % p);
      if (p == 1) {
        for (Index i = j; i < size; ++i) panel(i, j) *= scale * scale;
      } else {
        for (Index i = j, k = j % p; i < size; ++i, k = k + 1 < p ? k + 1 : 0)
          panel(i, j) *= scale * lambda(k, k);
      }
      for (Index i = size; i < panel.rows; ++i) panel(i, j) *= scale;
    }
    return;
  }
  const Matrix transposed = lambda.transpose();
  for (Index j = 0; j < size; j += p) {
    const View columns = panel.get_block(j, j, panel.rows - j, p);
    const View product = workspace.get_view(columns.rows, p);
    const Index later_count = (size - j) / p - 1;
    mirror_lower(columns.slice_rows(0, p));
    multiply_into(product, columns, lambda);
    copy_into(columns, product);
    multiply_into(columns.slice_rows(0, p), transposed,
                  product.slice_rows(0, p));
    for (Index k = 0; later_count > 0 && k < p; ++k) {
      multiply_into({&columns(p, k), p, later_count}, transposed,
                    {&product(p, k), p, later_count});
    }
  }
}

// Only the panel's columns from `first_column` to `last_column` - 1.
void SupernodalCholesky::subtract_update(const SupernodeLink& link,
                                         const View& panel, Index first_column,
                                         Index last_column,
                                         Workspace& workspace) const {
  const Supernode& source = tree_.nodes[link.source];
  const Index height = source.boundary_count - link.first;
  const ConstView factor =
      get_panel(source).slice_rows(source.column_count + link.first, height);
  const int* rows = tree_.target_rows.data() + link.row_offset;
  const Index first =
      std::lower_bound(rows, rows + link.count, first_column) - rows;
  const Index last =
      std::lower_bound(rows + first, rows + link.count, last_column) - rows;
  if (first == last) return;
  if (source.column_count == 1) {
    for (Index j = first; j < last; ++j) {
      double* column = &panel(0, rows[j]);
      const double weight = factor.data[j];
      for (Index i = j; i < height; ++i)
        column[rows[i]] -= weight * factor.data[i];
    }
    return;
  }
  const View product = workspace.get_view(height - first, last - first);
  // A source in row space adds B'V^-1 B, where the panel lacks B'B.
  multiply_into(product, factor.slice_rows(first, height - first),
                factor.slice_rows(first, last - first), Transpose::right,
                {source.is_in_row_space() ? -1.0 : 1.0});
  for (Index j = first; j < last; ++j) {
    double* column = &panel(0, rows[j]);
    for (Index i = j; i < height; ++i)
      column[rows[i]] -= product(i - first, j - first);
  }
}

// A wide panel is divided among the threads by columns. A narrow one that is
// alone in its stage is a sum over its descendants.
void SupernodalCholesky::subtract_updates(Index index, Workspace& workspace) {
  const Supernode& node = tree_.nodes[index];
  const View panel = get_panel(node);
  const Buckets& buckets = tree_.links_by_target;
  const int* links = buckets.items.data() + buckets.starts[index];
  const Index count = buckets.starts[index + 1] - buckets.starts[index];
  if (node.column_count > kMaxSerialColumns) {
    run_parallel_for((panel.cols - 1) / kUpdateColumns + 1, [&](Index strip) {
      Workspace own_workspace;
      for (Index k = 0; k < count; ++k) {
        subtract_update(tree_.links[links[k]], panel, strip * kUpdateColumns,
                        (strip + 1) * kUpdateColumns, own_workspace);
      }
    });
  } else if (tree_.stages[node.stage].node_count == 1) {
    const auto flops = static_cast<double>(count * panel.rows * panel.cols *
                                           tree_.stages[0].width);
    as_eigen_map(panel) += sum_in_parallel<Matrix>(
        count, flops, Matrix::Zero(panel.rows, panel.cols),
        [&](Index first, Index last, Matrix& sum) {
          Workspace own_workspace;
          for (Index k = first; k < last; ++k) {
            subtract_update(tree_.links[links[k]], sum, 0, panel.cols,
                            own_workspace);
          }
        });
  } else {
    for (Index k = 0; k < count; ++k)
      subtract_update(tree_.links[links[k]], panel, 0, panel.cols, workspace);
  }
}

bool SupernodalCholesky::factorise_equations(const NormalEquations& equations,
                                             Matrices lambdas) {
  lambdas_.clear();
  for (Matrix& lambda : lambdas) lambdas_.emplace_back(std::move(lambda));
  log_determinants_.clear();
  for (std::size_t s = 0; s < lambdas_.size(); ++s) {
    const EliminationStage& stage = tree_.stages[s];
    const LambdaMultiplier& lambda = lambdas_[s];
    const auto factorise_node = [&](Index index, Workspaces& workspaces,
                                    double& log_determinant) {
      const Supernode& node = tree_.nodes[index];
      const View panel = get_panel(node);
      const ConstView gram = equations.get_gram(tree_, node);
      if (node.is_in_row_space()) {
        log_determinant += factorise_rows(panel, gram, lambda, workspaces);
        return;
      }
      const View square = panel.slice_rows(0, panel.cols);
      load_gram(panel, gram, stage.width);
      if (s > 0) subtract_updates(index, workspaces[0]);
      if (!stage.is_fixed) {
        transform_panel(panel, lambda.get_matrix(), lambda.is_diagonal(),
                        workspaces[0]);
        for (Index j = 0; j < panel.cols; ++j) panel(j, j) += 1;
      }
      if (!invert_cholesky_blocked(square, workspaces[0])) {
        log_determinant = kInfinity;
        return;
      }
      log_determinant += compute_log_determinant(square);
      right_multiply_in_place(panel.slice_rows(panel.cols, node.boundary_count),
                              square, Transpose::right, workspaces[0]);
    };
    log_determinants_.push_back(sum_over_nodes(stage, 0.0, factorise_node));
    if (!std::isfinite(log_determinants_.back())) return false;
  }
  return true;
}

Matrix SupernodalCholesky::compute_fixed_information(
    const NormalEquations& equations, Matrices lambdas) {
  if (!factorise_equations(equations, std::move(lambdas))) return {};
  const Supernode& node = tree_.nodes.back();
  const View panel = get_panel(node);
  load_gram(panel, equations.get_gram(tree_, node), panel.cols);
  Workspace workspace;
  subtract_updates(static_cast<Index>(tree_.nodes.size()) - 1, workspace);
  mirror_lower(panel);
  return as_eigen_map(panel);
}

double SupernodalCholesky::get_log_determinant(
    FixedEffects fixed_effects) const {
  double total = 0;
  for (std::size_t s = 0; s < tree_.stages.size(); ++s) {
    if (fixed_effects == FixedEffects::estimated || !tree_.stages[s].is_fixed)
      total += log_determinants_[s];
  }
  return total;
}

}  // namespace metaridge
