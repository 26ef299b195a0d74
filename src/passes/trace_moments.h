// The sums of tr(A S A S) and tr(A S)^2.
#ifndef METARIDGE_PASSES_TRACE_MOMENTS_H
#define METARIDGE_PASSES_TRACE_MOMENTS_H

#include "data/quadratic_forms.h"
#include "data/task_store.h"

namespace metaridge {

struct TraceMomentsPass {
  static constexpr const char* kName = "trace_moments";
  Matrix middle;  // A, symmetric
  METARIDGE_FIELDS(middle)

  struct Result {
    double trace_of_square = 0;
    double square_of_trace = 0;
    METARIDGE_FIELDS(trace_of_square, square_of_trace)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const Matrix triangle = TaskQuadraticForms::compute_triangle(middle);
    return SelectedTasks(store, handle)
        .sum_over_batches(
            3 * middle.size(), Result(), [&](BatchCursor& cursor, Result& sum) {
              TaskQuadraticForms forms(triangle);
              while (cursor.load_next_batch()) {
                const BatchView view = cursor.get_view();
                forms.load_batch(view);
                for (const SharedDesignBlock& block : view.blocks) {
                  const ConstView form = forms.compute_form(block);
                  const double trace = as_eigen_map(form).trace();
                  sum.trace_of_square += block.task_count * sum_squares(form);
                  sum.square_of_trace += block.task_count * trace * trace;
                }
              }
            });
  }
};

}  // namespace metaridge

#endif
