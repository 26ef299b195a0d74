// Reduction: a task of n >= p rows is rotated to the rank(Z) rows that carry
// its random effects. Its other rows, in which Z is zero, are summed once.
#ifndef METARIDGE_DATA_REDUCTION_H
#define METARIDGE_DATA_REDUCTION_H

#include <memory>
#include <vector>

#include "data/batch_whitener.h"
#include "data/task_batch.h"
#include "data/task_data.h"

namespace metaridge {

// The rows in which Z is zero.
struct WithinTaskResidual {
  Matrix gram;  // of the d - p other columns and y; the lower triangle
  double row_count = 0;
  METARIDGE_FIELDS(gram, row_count)
};

struct TaskCounts {
  double task_count = 0;
  double block_count = 0;  // of tasks with one design
  double row_count = 0;
  double reduced_row_count = 0;
  double full_rank_count = 0;
  double moment_count =
      0;  // sum of r (r + 1) / 2 over distinct designs of r rows
  double sum_of_squares = 0;  // of y
  METARIDGE_FIELDS(task_count, block_count, row_count, reduced_row_count,
                   full_rank_count, moment_count, sum_of_squares)
};

// The last whitening of the tasks of one fold.
struct FoldWhitening {
  std::shared_ptr<const Whitening> whitening;
  // The lower triangle of the `TaskMoments`; empty if they were not summed.
  Matrix moments;
};

struct Reduction {
  ColumnTransform transform;
  Index column_count = 0;  // d
  std::vector<TaskBatch> batches;
  std::vector<WithinTaskResidual> residuals_by_fold;
  std::vector<FoldWhitening> whitenings_by_fold;
  TaskCounts counts;
  int generation = 0;
  int stage_one_capacity = 0;  // the tasks that the stage-one caches cover
};

// `folds` has each task's fold, from 0. Unless `weights` is empty, each task's
// rows are multiplied by the square root of its weight.
Reduction reduce_tasks(const TaskData& data, const std::vector<int>& folds,
                       ColumnTransform transform,
                       const std::vector<double>& weights = {});

}  // namespace metaridge

#endif
