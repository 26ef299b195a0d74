// The sum of u u', where u = Z'(y - design mean).
#ifndef METARIDGE_PASSES_SCORE_OUTER_PRODUCTS_H
#define METARIDGE_PASSES_SCORE_OUTER_PRODUCTS_H

#include "data/task_store.h"

namespace metaridge {

struct ScoreOuterProductsPass {
  static constexpr const char* kName = "score_outer_products";
  Vector mean;  // for as many leading columns of the design
  METARIDGE_FIELDS(mean)

  using Result = Matrix;

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const SelectedTasks tasks(store, handle);
    if (const auto moments = tasks.sum_moments())
      return moments->compute_score_outer_products(mean);
    const Index p = tasks.get_random_count();
    Matrix out = tasks.sum_over_batches<Matrix>(
        50 * p + p * p / 4, Matrix::Zero(p, p),
        [&](BatchCursor& cursor, Matrix& sum) {
          Workspace fit_workspace;
          Workspace residual_workspace;
          Workspace score_workspace;
          while (cursor.load_next_batch()) {
            const BatchView view = cursor.get_view();
            const View fitted = fit_workspace.get_view(view.rows.rows, 1);
            multiply_into(fitted, view.rows.slice_cols(0, mean.size()), mean);
            const View scores = score_workspace.get_view(
                p, cursor.get_batch().get_task_count());
            Index count = 0;
            for (const SharedDesignBlock& block : view.blocks) {
              const ConstView y = view.get_responses(block);
              const View residuals =
                  residual_workspace.get_view(y.rows, y.cols);
              for (Index j = 0; j < y.cols; ++j) {
                for (Index i = 0; i < y.rows; ++i)
                  residuals(i, j) = y(i, j) - fitted(block.first_row + i, 0);
              }
              multiply_into(scores.slice_cols(count, y.cols),
                            view.get_design(block, p), residuals,
                            Transpose::left);
              count += y.cols;
            }
            multiply_into(sum, scores.slice_cols(0, count),
                          scores.slice_cols(0, count), Transpose::right,
                          kAddLower);
          }
        });
    complete_symmetric_sum(out);
    return out;
  }
};

}  // namespace metaridge

#endif
