// The sum of S = Z'Z, with the sizes of the tasks.
#ifndef METARIDGE_PASSES_GRAM_H
#define METARIDGE_PASSES_GRAM_H

#include "data/task_store.h"

namespace metaridge {

struct GramPass {
  static constexpr const char* kName = "gram";

  static std::tuple<> get_fields() { return {}; }

  struct Result {
    Matrix gram;
    double task_count = 0;
    double row_count = 0;
    double sum_of_squares = 0;        // of y'y
    double sum_of_fourth_powers = 0;  // of (y'y)^2
    METARIDGE_FIELDS(gram, task_count, row_count, sum_of_squares,
                     sum_of_fourth_powers)
  };

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const SelectedTasks tasks(store, handle);
    const Index p = tasks.get_random_count();
    Result out = tasks.sum_over_batches(
        p * p, Result{Matrix::Zero(p, p)},
        [&](BatchCursor& cursor, Result& sum) {
          Workspace workspace;
          while (cursor.load_next_batch()) {
            const TaskBatch& batch = cursor.get_batch();
            const BatchView view = cursor.get_view();
            add_design_gram(sum.gram, view.rows.slice_cols(0, p), view.blocks,
                            workspace);
            for (const SharedDesignBlock& block : view.blocks) {
              for (int i = block.first_task;
                   i < block.first_task + block.task_count; ++i) {
                sum.task_count += 1;
                sum.row_count += static_cast<double>(
                    store.data.get_task_size(batch.tasks[i]));
                sum.sum_of_squares += batch.squared_norms[i];
                sum.sum_of_fourth_powers +=
                    batch.squared_norms[i] * batch.squared_norms[i];
              }
            }
          }
        });
    complete_symmetric_sum(out.gram);
    return out;
  }
};

}  // namespace metaridge

#endif
