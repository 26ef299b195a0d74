// Transforms and reduces the tasks into the slot of the handle.
#ifndef METARIDGE_PASSES_REDUCE_H
#define METARIDGE_PASSES_REDUCE_H

#include <stdexcept>

#include "data/task_store.h"

namespace metaridge {

struct ReducePass {
  static constexpr const char* kName = "reduce";
  ColumnTransform transform;
  TaskWeighting weighting = TaskWeighting::equal;
  METARIDGE_FIELDS(transform, weighting)

  struct Result {
    TaskCounts counts;
    Matrix within_task_gram;
    METARIDGE_FIELDS(counts, within_task_gram)
  };

  Result compute_result(TaskStore& store, const RowsHandle& handle) {
    Reduction& reduction =
        store.reductions.at(static_cast<std::size_t>(handle.slot));
    reduction = {};  // frees the last one first
    reduction = reduce_tasks(store.data, store.folds, std::move(transform),
                             weighting == TaskWeighting::stored
                                 ? store.weights
                                 : std::vector<double>());
    reduction.generation = handle.reduction_generation;
    if (!std::isfinite(reduction.counts.sum_of_squares))
      throw std::overflow_error("the sum of squares of the response");
    Result out = {
        reduction.counts,
        SelectedTasks(store, handle).sum_within_task_residuals().gram};
    complete_symmetric_sum(out.within_task_gram);
    return out;
  }
};

}  // namespace metaridge

#endif
