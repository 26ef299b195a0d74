// The entries of C^-1 on the structure of L, by Takahashi's recurrence: with
// K = L_bo L_oo^-1 for a supernode's own and boundary columns,
// cov_bo = -cov_bb K and cov_oo = (L_oo L_oo')^-1 + K' cov_bb K.
#include <algorithm>

#include "linalg/blocked_cholesky.h"
#include "shared_effects/supernodal_cholesky.h"

namespace metaridge {
namespace {

// out += S x, for the symmetric S whose first `count` columns are, on and below
// the diagonal, the `rows` of those columns of `panel`.
void add_gathered_product(double* out, const ConstView& panel, const int* rows,
                          Index count, Index height, const double* x) {
  for (Index j = 0; j < count; ++j) {
    const double* column = &panel(0, rows[j]);
    const double weight = x[j];
    double total = column[rows[j]] * weight;
    for (Index i = j + 1; i < height; ++i) {
      const double entry = column[rows[i]];
      out[i] += entry * weight;
      total += entry * x[i];
    }
    out[j] += total;
  }
}

// The same for several columns of x, through products of strips of S.
void add_gathered_product(const View& out, const ConstView& panel,
                          const int* rows, Index count, const ConstView& x,
                          Workspace& workspace) {
  constexpr Index kStrip = 48;
  for (Index first = 0; first < count; first += kStrip) {
    const Index width = std::min(kStrip, count - first);
    const Index height = x.rows - first;
    const View strip = workspace.get_view(height, width);
    for (Index j = 0; j < width; ++j) {
      const double* column = &panel(0, rows[first + j]);
      for (Index i = j; i < height; ++i) strip(i, j) = column[rows[first + i]];
    }
    mirror_lower(strip.slice_rows(0, width));
    multiply_into(out.slice_rows(first, height), strip,
                  x.slice_rows(first, width), Transpose::none, kAdd);
    if (height == width) continue;
    multiply_into(
        out.slice_rows(first, width), strip.slice_rows(width, height - width),
        x.slice_rows(first + width, height - width), Transpose::left, kAdd);
  }
}

}  // namespace

void SupernodalCholesky::multiply_by_boundary_covariance(
    const Supernode& node, const View& out, const ConstView& x,
    Workspace& workspace) const {
  as_eigen_map(out).setZero();
  for (int k = 0; k < node.link_count; ++k) {
    const SupernodeLink& link = tree_.links[node.link_offset + k];
    const ConstView panel = get_panel(tree_.nodes[link.target]);
    const int* rows = tree_.target_rows.data() + link.row_offset;
    const Index height = x.rows - link.first;
    if (x.cols == 1) {
      add_gathered_product(out.data + link.first, panel, rows, link.count,
                           height, x.data + link.first);
    } else {
      add_gathered_product(out.slice_rows(link.first, height), panel, rows,
                           link.count, x.slice_rows(link.first, height),
                           workspace);
    }
  }
}

void SupernodalCholesky::invert_node(const Supernode& node,
                                     Workspaces& workspaces) {
  const View panel = get_panel(node);
  const View square = panel.slice_rows(0, panel.cols);
  const View gain = panel.slice_rows(panel.cols, node.boundary_count);
  right_multiply_in_place(gain, square, Transpose::none, workspaces[0]);
  square_triangular_blocked(square, workspaces[0]);
  if (gain.rows == 0) return;
  const View product = workspaces[1].get_view(gain.rows, gain.cols);
  if (gain.cols <= kMaxSerialColumns) {
    multiply_by_boundary_covariance(node, product, gain, workspaces[0]);
  } else {
    run_parallel_for((gain.cols - 1) / kMaxSerialColumns + 1, [&](Index strip) {
      const Index first = strip * kMaxSerialColumns;
      const Index width = std::min(kMaxSerialColumns, gain.cols - first);
      Workspace workspace;
      multiply_by_boundary_covariance(node, product.slice_cols(first, width),
                                      gain.slice_cols(first, width), workspace);
    });
  }
  add_lower_product(square, gain, product, Transpose::left, 1);
  as_eigen_map(gain) = -as_eigen_map(product);
}

void SupernodalCholesky::add_row_space_reduction(const Supernode& node,
                                                 Workspaces& workspaces,
                                                 Matrix& sum) const {
  const RowPanel panel(get_panel(node), node.column_count);
  const View product =
      workspaces[1].get_view(node.boundary_count, node.row_count);
  multiply_by_boundary_covariance(node, product, panel.boundary, workspaces[0]);
  const View weighted =
      workspaces[2].get_view(node.column_count, node.row_count);
  multiply_into(weighted, panel.own,
                panel.compute_precision(product, workspaces[0]));
  multiply_into(sum, weighted, panel.own, Transpose::right, kAddLower);
}

Matrix SupernodalCholesky::compute_covariance_change(
    const Supernode& node) const {
  const Index p = node.column_count;
  const RowPanel panel(get_panel(node), p);
  Workspace workspace;
  Matrix gain(p, node.row_count);
  lambdas_[0].multiply_columns(gain, panel.own, Transpose::none);
  Matrix left(p + node.boundary_count, node.row_count);
  const View product = View(left).slice_rows(p, node.boundary_count);
  multiply_by_boundary_covariance(node, product, panel.boundary, workspace);
  multiply_into(View(left).slice_rows(0, p), gain,
                panel.compute_precision(product, workspace));
  Matrix out(left.rows(), p);
  multiply_into(out, left, gain, Transpose::right, {-1});
  return out;
}

void SupernodalCholesky::invert_equations(FixedEffects fixed_effects) {
  reductions_.resize(tree_.stages.size());
  for (std::size_t s = tree_.stages.size(); s-- > 0;) {
    const EliminationStage& stage = tree_.stages[s];
    const Index p = stage.width;
    const LambdaMultiplier& lambda = lambdas_[s];
    const auto add_node = [&](Index index, Workspaces& workspaces,
                              Matrix& sum) {
      const Supernode& node = tree_.nodes[index];
      if (node.is_in_row_space()) return;
      const View panel = get_panel(node);
      if (stage.is_fixed && fixed_effects == FixedEffects::known) {
        as_eigen_map(panel).setZero();
        return;
      }
      invert_node(node, workspaces);
      if (stage.is_fixed) return;
      for (Index first = 0; first < panel.cols; first += p) {
        for (Index j = 0; j < p; ++j) {
          sum(j, j) += 1 - panel(first + j, first + j);
          for (Index i = j + 1; i < p; ++i)
            sum(i, j) -= panel(first + i, first + j);
        }
      }
      transform_panel(panel, lambda.get_transposed(), lambda.is_diagonal(),
                      workspaces[0]);
    };
    reductions_[s] =
        sum_over_nodes<Matrix>(stage, Matrix::Zero(p, p), add_node);
  }
}

Matrices SupernodalCholesky::sum_reductions() const {
  Matrices out = reductions_;
  if (tree_.has_row_space_nodes) {
    out[0] += sum_over_nodes<Matrix>(
        tree_.stages[0], Matrix::Zero(out[0].rows(), out[0].cols()),
        [&](Index index, Workspaces& workspaces, Matrix& sum) {
          if (tree_.nodes[index].is_in_row_space())
            add_row_space_reduction(tree_.nodes[index], workspaces, sum);
        });
  }
  for (Matrix& sum : out) mirror_lower(sum);
  return out;
}

ConstView SupernodalCholesky::get_covariance(std::size_t s, int level,
                                             std::size_t t,
                                             int other_level) const {
  const EliminationStage& stage = tree_.stages[s];
  const Supernode& node = tree_.nodes[stage.level_nodes[level]];
  return get_panel(node).get_block(
      tree_.find_panel_row(node, tree_.stages[t].level_columns[other_level]),
      stage.level_columns[level] - node.first_column, tree_.stages[t].width,
      stage.width);
}

Vector SupernodalCholesky::extract_covariances() const {
  Vector out(tree_.gram_entry_count);
  for (const Supernode& node : tree_.nodes) {
    if (node.is_in_row_space()) continue;
    const Index p = tree_.stages[node.stage].width;
    const ConstView panel = get_panel(node);
    double* next = out.data() + node.gram_offset;
    for (Index j = 0; j < node.column_count; ++j) {
      const double* column = panel.data + j * panel.stride;
      next = std::copy_n(column + j - j % p, p, next);
      next = std::copy_n(column + node.column_count, node.boundary_count, next);
    }
  }
  return out;
}

}  // namespace metaridge
