// Reduced tasks, stacked a few hundred rows at a time so that products are
// wide.
#ifndef METARIDGE_DATA_TASK_BATCH_H
#define METARIDGE_DATA_TASK_BATCH_H

#include <algorithm>
#include <vector>

#include "linalg/dense.h"

namespace metaridge {

// A batch of 128 columns then fits a 512 KB cache.
constexpr Index kBatchRows = 480;

// Adjacent tasks with one design, which is stored and factorised once.
struct SharedDesignBlock {
  int first_row;
  int row_count;
  int first_task;  // among the tasks of the batch
  int task_count;
  int response_offset;  // in `shared_responses`; -1 for a single task
};

// The rows [design y] of a batch. For a block of several tasks the last column
// is their mean response, and `shared_responses` has them all.
struct BatchView {
  ConstView rows;
  const double* shared_responses;
  const std::vector<SharedDesignBlock>& blocks;

  ConstView get_design(const SharedDesignBlock& block,
                       Index column_count) const {
    return rows.get_block(block.first_row, 0, block.row_count, column_count);
  }
  // A column per task.
  ConstView get_responses(const SharedDesignBlock& block) const {
    if (block.response_offset < 0)
      return rows.get_block(block.first_row, rows.cols - 1, block.row_count,
                            block.task_count);
    return {shared_responses + block.response_offset, block.row_count,
            block.task_count};
  }
};

struct BatchRows {
  Matrix rows;
  Vector shared_responses;
};

// What stage one of the correlation estimator needs of a batch's tasks.
struct StageOneCache {
  // How many tasks of full column rank precede each task, over all shards; -1
  // for a task that is not cached.
  std::vector<int> ordinals;
  // A column per task: its squared least-squares coefficients, and the diagonal
  // of (Z'Z)^-1.
  Matrix squared_coefficients;
  Matrix inverse_diagonals;

  bool contains_task(int task, int stage_one_count) const {
    return ordinals[task] >= 0 && ordinals[task] < stage_one_count;
  }
};

struct TaskBatch {
  int fold = 0;
  std::vector<int> tasks;
  std::vector<double> squared_norms;        // each task's y'y
  std::vector<double> within_task_squares;  // and its part that Z leaves
  std::vector<SharedDesignBlock> blocks;
  Index row_count = 0;
  // Has no columns where the caller's rows serve as they are. They are then
  // gathered in each pass, which saves a copy of the data.
  BatchRows reduced;
  // A cache, which the first pass that reads whitened rows may have to fill.
  mutable BatchRows whitened;
  mutable int whitening_generation = 0;
  StageOneCache stage_one;
  Matrix scale_profiles;  // from `ScaleProfilePass`

  Index get_task_count() const { return static_cast<Index>(tasks.size()); }
};

// Adds to the lower triangle of `total` the Gram matrix of `rows`, with each
// block's rows counted once per task.
inline void add_design_gram(const View& total, const ConstView& rows,
                            const std::vector<SharedDesignBlock>& blocks,
                            Workspace& workspace) {
  if (std::all_of(blocks.begin(), blocks.end(),
                  [](const SharedDesignBlock& block) {
                    return block.task_count == 1;
                  })) {
    return multiply_into(total, rows, rows, Transpose::left, kAddLower);
  }
  const View weighted = workspace.get_view(rows.rows, rows.cols);
  for (const SharedDesignBlock& block : blocks) {
    as_eigen_map(weighted.slice_rows(block.first_row, block.row_count)) =
        block.task_count *
        as_eigen_map(rows.slice_rows(block.first_row, block.row_count));
  }
  multiply_into(total, weighted, rows, Transpose::left, kAddLower);
}

}  // namespace metaridge

#endif
