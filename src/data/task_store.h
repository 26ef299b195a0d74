// The tasks of one process, and the loop that every pass over them shares.
#ifndef METARIDGE_DATA_TASK_STORE_H
#define METARIDGE_DATA_TASK_STORE_H

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "data/reduction.h"
#include "data/task_moments.h"
#include "runtime/parallel_sum.h"

namespace metaridge {

struct TaskSelection {
  int fold = -1;               // -1: all folds
  bool is_complement = false;  // all folds but that one
  int stage_one_count = 0;     // so many tasks of full column rank are excluded
  METARIDGE_FIELDS(fold, is_complement, stage_one_count)

  bool contains_fold(int other) const {
    return fold < 0 || (other == fold) != is_complement;
  }
};

// A store holds the model's reduction, and one more for an estimator that needs
// other columns.
enum class ReductionSlot { model, auxiliary };

enum class TaskWeighting { equal, stored };

// Names the rows that a pass reads. A pass throws std::logic_error if they have
// since been reduced or whitened again.
struct RowsHandle {
  ReductionSlot slot = ReductionSlot::model;
  int reduction_generation = 0;
  int whitening_generation = 0;  // 0: the rows are not whitened
  TaskSelection selection;
  METARIDGE_FIELDS(slot, reduction_generation, whitening_generation, selection)
};

struct FactorShard;  // in passes/factor_passes.h

struct TaskStore {
  // `folds` has each task's fold, from 0; empty puts all in fold 0.
  explicit TaskStore(TaskData data, std::vector<int> folds = {},
                     int shard_index = 0, std::vector<int> task_ranks = {});

  const Reduction& get_reduction(const RowsHandle& handle) const;
  Reduction& get_mutable_reduction(const RowsHandle& handle);
  Index get_task_rank(Index task) const {
    return task_ranks.empty() ? task : task_ranks[task];
  }

  TaskData data;
  std::vector<int> folds;
  std::vector<double> weights;  // per task, for a weighted reduction
  Matrix sites;                 // 2 x rows, for the passes of `family_passes.h`
  int shard_index;
  // Each task's rank in the order of all shards' tasks, ascending. Empty if the
  // store has all tasks.
  std::vector<int> task_ranks;
  std::shared_ptr<FactorShard> factor_shard;  // on a shard with shared effects
  std::array<Reduction, 2> reductions;        // by slot
};

class SelectedTasks;

// The batches of one chunk of a pass:
// while (cursor.load_next_batch()) use(cursor.get_view());
class BatchCursor {
 public:
  BatchCursor(const SelectedTasks& tasks, const Index* first, const Index* last)
      : tasks_(tasks), next_(first), last_(last) {}

  bool load_next_batch();
  Index get_batch_index() const { return next_[-1]; }
  const TaskBatch& get_batch() const;
  BatchView get_view();

 private:
  BatchView get_reduced_view();

  const SelectedTasks& tasks_;
  const Index* next_;
  const Index* last_;
  Workspace gathered_;
  std::vector<SharedDesignBlock> stage_two_blocks_;
};

// The rows that a handle names, for reading.
class SelectedTasks {
 public:
  SelectedTasks(const TaskData& data, const Reduction& reduction,
                const RowsHandle& handle = {})
      : data(data), reduction(reduction), handle(handle) {}
  SelectedTasks(const TaskStore& store, const RowsHandle& handle)
      : SelectedTasks(store.data, store.get_reduction(handle), handle) {}

  Index get_random_count() const { return reduction.transform.random_count; }
  WithinTaskResidual sum_within_task_residuals() const;
  // Those that the whitening summed, if it did.
  std::optional<TaskMoments> sum_moments() const;
  // Do the lane kernels serve these tasks faster than a product per block?
  bool should_use_lanes() const;

  // add_batches(cursor, sum) adds the batches of a cursor to a copy of `zero`,
  // in about `flops_per_row` for each reduced row. The default overhead of a
  // block was calibrated with bench/width.R.
  template <typename Sum, typename AddBatches>
  Sum sum_over_batches(Index flops_per_row, const Sum& zero,
                       const AddBatches& add_batches,
                       Index flops_per_block = 2000) const {
    const auto [indices, flops] =
        select_batches(flops_per_row, flops_per_block);
    return sum_in_parallel(
        static_cast<Index>(indices.size()), flops, zero,
        [&, start = indices.data()](Index first, Index last, Sum& sum) {
          BatchCursor cursor(*this, start + first, start + last);
          add_batches(cursor, sum);
        });
  }

  const TaskData& data;
  const Reduction& reduction;
  const RowsHandle handle;

 private:
  std::pair<std::vector<Index>, double> select_batches(
      Index flops_per_row, Index flops_per_block) const;
};

// Completes a symmetric sum from its lower triangle. Throws std::overflow_error
// unless it is finite.
void complete_symmetric_sum(Matrix& lower);

}  // namespace metaridge

#endif
