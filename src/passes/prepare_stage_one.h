// Numbers the first `task_count` tasks of full column rank, and caches their
// least-squares fits.
#ifndef METARIDGE_PASSES_PREPARE_STAGE_ONE_H
#define METARIDGE_PASSES_PREPARE_STAGE_ONE_H

#include <algorithm>

#include "data/task_store.h"

namespace metaridge {

// The ranks of each store's first `task_count` tasks of full column rank.
struct ListStageOnePass {
  static constexpr const char* kName = "list_stage_one";
  int task_count = 0;
  METARIDGE_FIELDS(task_count)

  using Result = Gathered;

  Result compute_result(const TaskStore& store,
                        const RowsHandle& handle) const {
    const Reduction& reduction = store.get_reduction(handle);
    std::vector<bool> has_full_rank(store.data.get_task_count());
    for (const TaskBatch& batch : reduction.batches) {
      for (const SharedDesignBlock& block : batch.blocks) {
        if (block.row_count < reduction.transform.random_count) continue;
        for (int i = 0; i < block.task_count; ++i)
          has_full_rank[batch.tasks[block.first_task + i]] = true;
      }
    }
    Gathered ranks;
    for (Index task = 0; task < store.data.get_task_count(); ++task) {
      if (static_cast<int>(ranks.values.size()) == task_count) break;
      if (has_full_rank[task])
        write_value(store.get_task_rank(task), ranks.values);
    }
    return ranks;
  }
};

struct PrepareStageOnePass {
  static constexpr const char* kName = "prepare_stage_one";
  std::vector<double> ranks;  // of the tasks of stage one, ascending
  int task_count = 0;
  METARIDGE_FIELDS(ranks, task_count)

  using Result = NoResult;

  int find_ordinal(Index rank) const {
    const auto [first, last] =
        std::equal_range(ranks.begin(), ranks.end(), static_cast<double>(rank));
    return first == last ? -1 : static_cast<int>(first - ranks.begin());
  }

  Result compute_result(TaskStore& store, const RowsHandle& handle) const {
    Reduction& reduction = store.get_mutable_reduction(handle);
    const Index p = reduction.transform.random_count;
    reduction.stage_one_capacity = task_count;
    return SelectedTasks(store, handle)
        .sum_over_batches(
            p * p / 8, NoResult(), [&](BatchCursor& cursor, NoResult&) {
              while (cursor.load_next_batch()) {
                TaskBatch& batch = reduction.batches[cursor.get_batch_index()];
                StageOneCache& cache = batch.stage_one = {};
                for (const int task : batch.tasks)
                  cache.ordinals.push_back(
                      find_ordinal(store.get_task_rank(task)));
                for (const SharedDesignBlock& block : batch.blocks) {
                  if (!cache.contains_task(block.first_task, task_count))
                    continue;
                  const BatchView view = cursor.get_view();
                  const Matrix inverse =
                      invert_upper_triangular(view.get_design(block, p));
                  cache.squared_coefficients.resize(p, batch.get_task_count());
                  cache.inverse_diagonals.resize(p, batch.get_task_count());
                  cache.squared_coefficients.middleCols(block.first_task,
                                                        block.task_count) =
                      compute_product(inverse, view.get_responses(block))
                          .cwiseAbs2();
                  cache.inverse_diagonals
                      .middleCols(block.first_task, block.task_count)
                      .colwise() = Vector(inverse.rowwise().squaredNorm());
                }
              }
            });
  }
};

}  // namespace metaridge

#endif
