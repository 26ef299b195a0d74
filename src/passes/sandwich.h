// The sum of Z'D A D'Z, for as many leading columns D of the design as A has.
// It is S A S if A is p x p.
#ifndef METARIDGE_PASSES_SANDWICH_H
#define METARIDGE_PASSES_SANDWICH_H

#include "data/quadratic_forms.h"
#include "data/task_store.h"

namespace metaridge {

struct SandwichPass {
  static constexpr const char* kName = "sandwich";
  Matrix middle;  // A, symmetric
  METARIDGE_FIELDS(middle)

  using Result = Matrix;

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const SelectedTasks tasks(store, handle);
    if (const auto moments = tasks.sum_moments())
      return moments->compute_sandwich_sum(middle);
    const Index p = tasks.get_random_count();
    const Matrix triangle = TaskQuadraticForms::compute_triangle(middle);
    Matrix out = tasks.sum_over_batches<Matrix>(
        5 * middle.size(), Matrix::Zero(p, p),
        [&](BatchCursor& cursor, Matrix& sum) {
          TaskQuadraticForms forms(triangle);
          while (cursor.load_next_batch()) {
            const BatchView view = cursor.get_view();
            const View right = forms.load_batch(view).slice_cols(0, p);
            for (const SharedDesignBlock& block : view.blocks) {
              multiply_into(right.slice_rows(block.first_row, block.row_count),
                            forms.compute_form(block),
                            view.get_design(block, p), Transpose::none,
                            {static_cast<double>(block.task_count)});
            }
            multiply_into(sum, view.rows.slice_cols(0, p), right,
                          Transpose::left, kAddLower);
          }
        });
    complete_symmetric_sum(out);
    return out;
  }
};

}  // namespace metaridge

#endif
