// The solves with the factorised equations.
#include <algorithm>
#include <utility>

#include "shared_effects/supernodal_cholesky.h"

namespace metaridge {

Matrix SupernodalCholesky::solve_forward(Effects right_hand_side) const {
  solve_forward_in_place(right_hand_side.spherical, right_hand_side.scaled, {});
  return std::move(right_hand_side.spherical);
}

// A level in row space enters by M y. Through T, its part of y'Py would be a
// difference that loses all digits as sigma2 tends to zero.
std::pair<Effects, double> SupernodalCholesky::solve_response(
    const NormalEquations& equations) const {
  const auto visit_row_panels = [&](const auto& visit) {
    if (!tree_.has_row_space_nodes) return;
    for (const Supernode& node : tree_.nodes) {
      if (node.is_in_row_space())
        visit(node, RowPanel(get_panel(node), node.column_count));
    }
  };
  Matrix products = equations.response_products;
  double squares = equations.sum_of_squares;
  visit_row_panels([&](const Supernode& node, const RowPanel& panel) {
    squares += sum_squares(panel.response);
    const Matrix update =
        compute_product(panel.boundary, panel.response, Transpose::right);
    for (Index i = 0; i < node.boundary_count; ++i)
      products(tree_.get_boundary(node)[i]) += update(i);
  });
  Matrix scores =
      solve_forward({Matrix::Zero(tree_.column_count, 1), std::move(products)});
  squares -= scores.squaredNorm();
  Effects effects = solve_backward(std::move(scores));
  visit_row_panels([&](const Supernode& node, const RowPanel& panel) {
    multiply_into(View(effects.spherical)
                      .slice_rows(node.first_column, node.column_count),
                  panel.own, panel.response, Transpose::right, kAdd);
  });
  if (tree_.has_row_space_nodes) {
    const EliminationStage& stage = tree_.stages[0];
    lambdas_[0].multiply_columns(
        stage.view_levels(View(effects.scaled), 0, tree_.column_count),
        stage.view_levels(ConstView(effects.spherical), 0, tree_.column_count),
        Transpose::none);
  }
  return {std::move(effects), std::max(squares, 0.0)};
}

// In row space, |x|^2 - |T x|^2 is |H x|^2, which has fewer entries.
Matrix SupernodalCholesky::compute_reduction(
    Index column_count,
    const std::function<void(Index, const View&)>& fill_column) const {
  std::vector<std::pair<Index, Index>> ranges;  // first and count, outside it
  Index other_count = 0;
  Index projected_count = 0;
  for (const Supernode& node : tree_.nodes) {
    projected_count += node.row_count;
    if (node.is_in_row_space()) continue;
    if (ranges.empty() ||
        ranges.back().first + ranges.back().second < node.first_column)
      ranges.emplace_back(node.first_column, 0);
    ranges.back().second += node.column_count;
    other_count += node.column_count;
  }
  const auto copy_ranges = [&](const View& out, const ConstView& x) {
    Index offset = 0;
    for (const auto& [first, count] : ranges) {
      copy_into(out.slice_rows(offset, count), x.slice_rows(first, count));
      offset += count;
    }
  };
  Matrix added(other_count + projected_count, column_count);
  Matrix subtracted(other_count, column_count);
  visit_column_batches(column_count, [&](Index first, Index count) {
    Matrix x = Matrix::Zero(tree_.column_count, count);
    Matrix pending = Matrix::Zero(tree_.column_count, count);
    for (Index j = 0; j < count; ++j) {
      check_interrupt();
      fill_column(first + j, View(x).slice_cols(j, 1));
    }
    copy_ranges(View(added).slice_cols(first, count), x);
    solve_forward_in_place(
        x, pending,
        View(added).get_block(other_count, first, projected_count, count));
    copy_ranges(View(subtracted).slice_cols(first, count), x);
  });
  return compute_symmetric_product(added, added, Transpose::left) -
         compute_symmetric_product(subtracted, subtracted, Transpose::left);
}

void SupernodalCholesky::solve_forward_in_place(const View& x,
                                                const View& pending,
                                                const View& projections) const {
  Index projected_count = 0;
  const Index skipped = tree_.column_count - x.rows;
  Workspaces workspaces;
  for (std::size_t s = 0; s < tree_.stages.size(); ++s) {
    const EliminationStage& stage = tree_.stages[s];
    if (stage.first_column < skipped) continue;
    for (Index j = 0; j < x.cols; ++j) {
      check_interrupt();
      lambdas_[s].multiply_columns(
          stage.view_levels(x, j, tree_.column_count),
          stage.view_levels(pending, j, tree_.column_count), Transpose::left,
          kAdd);
    }
    for (Index k = 0; k < stage.node_count; ++k) {
      const Supernode& node = tree_.nodes[stage.first_node + k];
      const ConstView panel = get_panel(node);
      const View own =
          x.slice_rows(node.first_column - skipped, node.column_count);
      const View update = workspaces[0].get_view(node.boundary_count, x.cols);
      if (node.is_in_row_space() && projections.rows > 0) {
        RowPanel(panel, own.rows)
            .project_columns(
                own, projections.slice_rows(projected_count, node.row_count),
                update);
        projected_count += node.row_count;
      } else if (node.is_in_row_space()) {
        RowPanel(panel, own.rows).solve_forward(own, update, workspaces[1]);
      } else {
        const View solved = workspaces[1].get_view(own.rows, x.cols);
        left_multiply_triangular(solved, panel.slice_rows(0, own.rows), own);
        copy_into(own, solved);
        multiply_into(update, panel.slice_rows(own.rows, update.rows), solved);
      }
      const int* boundary = tree_.get_boundary(node);
      for (Index j = 0; j < x.cols; ++j) {
        for (Index i = 0; i < update.rows; ++i)
          pending(boundary[i] - skipped, j) -= update(i, j);
      }
    }
  }
}

Effects SupernodalCholesky::solve_backward(Matrix x) const {
  const Index skipped = tree_.column_count - x.rows();
  Effects out = {std::move(x), {}};
  out.scaled.resizeLike(out.spherical);
  const View u = out.spherical;
  const View b = out.scaled;
  for (std::size_t s = tree_.stages.size(); s-- > 0;) {
    const EliminationStage& stage = tree_.stages[s];
    if (stage.first_column < skipped) break;
    const auto solve_node = [&](Index index, Workspaces& workspaces,
                                NoResult&) {
      const Supernode& node = tree_.nodes[index];
      const ConstView panel = get_panel(node);
      const View own =
          u.slice_rows(node.first_column - skipped, node.column_count);
      const View known = workspaces[0].get_view(node.boundary_count, u.cols);
      const int* boundary = tree_.get_boundary(node);
      for (Index j = 0; j < u.cols; ++j) {
        for (Index i = 0; i < known.rows; ++i)
          known(i, j) = b(boundary[i] - skipped, j);
      }
      if (node.is_in_row_space()) {
        RowPanel(panel, own.rows).solve_backward(own, known, workspaces[1]);
        return;
      }
      const View reduced = workspaces[1].get_view(panel.cols, u.cols);
      copy_into(reduced, own);
      multiply_into(reduced, panel.slice_rows(panel.cols, known.rows), known,
                    Transpose::left, kSubtract);
      multiply_into(own, panel.slice_rows(0, panel.cols), reduced,
                    Transpose::left);
    };
    sum_over_nodes(stage, NoResult(), solve_node);
    for (Index j = 0; j < u.cols; ++j) {
      lambdas_[s].multiply_columns(stage.view_levels(b, j, tree_.column_count),
                                   stage.view_levels(u, j, tree_.column_count),
                                   Transpose::none);
    }
  }
  return out;
}

}  // namespace metaridge
