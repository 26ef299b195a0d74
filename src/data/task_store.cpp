#include "data/task_store.h"

#include <stdexcept>

namespace metaridge {

TaskStore::TaskStore(TaskData data, std::vector<int> folds, int shard_index,
                     std::vector<int> task_ranks)
    : data(std::move(data)),
      folds(std::move(folds)),
      shard_index(shard_index),
      task_ranks(std::move(task_ranks)) {
  this->folds.resize(this->data.get_task_count(), 0);
}

const Reduction& TaskStore::get_reduction(const RowsHandle& handle) const {
  const Reduction& reduction =
      reductions.at(static_cast<std::size_t>(handle.slot));
  if (reduction.generation != handle.reduction_generation)
    throw std::logic_error("The handle's reduction has been replaced.");
  if (handle.selection.stage_one_count > reduction.stage_one_capacity)
    throw std::logic_error(
        "Stage one has not been prepared for the selection.");
  return reduction;
}

Reduction& TaskStore::get_mutable_reduction(const RowsHandle& handle) {
  return const_cast<Reduction&>(get_reduction(handle));
}

bool BatchCursor::load_next_batch() {
  if (next_ == last_) return false;
  check_interrupt();
  ++next_;
  return true;
}

const TaskBatch& BatchCursor::get_batch() const {
  return tasks_.reduction.batches[get_batch_index()];
}

BatchView BatchCursor::get_view() {
  const TaskBatch& batch = get_batch();
  const int generation = tasks_.handle.whitening_generation;
  if (generation == 0) return get_reduced_view();
  const Whitening* whitening =
      tasks_.reduction.whitenings_by_fold[batch.fold].whitening.get();
  if (whitening == nullptr || whitening->generation != generation)
    throw std::logic_error("The handle's whitened rows have been replaced.");
  if (batch.whitening_generation != generation)
    BatchWhitener(*whitening).whiten_batch(get_reduced_view(), batch, nullptr);
  return {batch.whitened.rows, batch.whitened.shared_responses.data(),
          batch.blocks};
}

BatchView BatchCursor::get_reduced_view() {
  const TaskBatch& batch = get_batch();
  ConstView rows = batch.reduced.rows;
  if (rows.cols == 0) {
    const View out =
        gathered_.get_view(batch.row_count, tasks_.reduction.column_count + 1);
    for (const SharedDesignBlock& block : batch.blocks) {
      tasks_.data.copy_task(batch.tasks[block.first_task],
                            out.slice_rows(block.first_row, block.row_count));
    }
    rows = out;
  }
  const double* responses = batch.reduced.shared_responses.data();
  const int stage_one_count = tasks_.handle.selection.stage_one_count;
  if (stage_one_count == 0 || tasks_.handle.whitening_generation != 0)
    return {rows, responses, batch.blocks};
  // Stage one takes the leading tasks of a block.
  stage_two_blocks_ = batch.blocks;
  for (SharedDesignBlock& block : stage_two_blocks_) {
    while (block.task_count > 0 &&
           batch.stage_one.contains_task(block.first_task, stage_one_count)) {
      ++block.first_task;
      --block.task_count;
      if (block.response_offset >= 0) block.response_offset += block.row_count;
    }
  }
  return {rows, responses, stage_two_blocks_};
}

WithinTaskResidual SelectedTasks::sum_within_task_residuals() const {
  const Index size = reduction.column_count - get_random_count() + 1;
  WithinTaskResidual total = {Matrix::Zero(size, size)};
  for (std::size_t fold = 0; fold < reduction.residuals_by_fold.size();
       ++fold) {
    if (handle.selection.contains_fold(static_cast<int>(fold)))
      add_value(total, reduction.residuals_by_fold[fold]);
  }
  return total;
}

std::optional<TaskMoments> SelectedTasks::sum_moments() const {
  Matrix total;
  for (std::size_t fold = 0; fold < reduction.whitenings_by_fold.size();
       ++fold) {
    if (!handle.selection.contains_fold(static_cast<int>(fold))) continue;
    const auto& [whitening, moments] = reduction.whitenings_by_fold[fold];
    if (moments.size() == 0 ||
        whitening->generation != handle.whitening_generation)
      return std::nullopt;
    total = total.size() == 0 ? moments : total + moments;
  }
  if (total.size() == 0) return std::nullopt;
  return TaskMoments(std::move(total), get_random_count());
}

bool SelectedTasks::should_use_lanes() const {
  // A lane repeats the factorisation that a shared design needs once.
  constexpr double kMaxTasksPerBlock = 16;
  constexpr Index kMaxSharedColumns = 3;
  return get_random_count() <= kMaxSharedColumns ||
         (get_random_count() <= kMaxLaneColumns &&
          reduction.counts.task_count <=
              kMaxTasksPerBlock * reduction.counts.block_count);
}

std::pair<std::vector<Index>, double> SelectedTasks::select_batches(
    Index flops_per_row, Index flops_per_block) const {
  std::vector<Index> indices;
  double flops = 0;
  for (std::size_t i = 0; i < reduction.batches.size(); ++i) {
    const TaskBatch& batch = reduction.batches[i];
    if (!handle.selection.contains_fold(batch.fold)) continue;
    indices.push_back(static_cast<Index>(i));
    flops += static_cast<double>(flops_per_row * batch.row_count +
                                 flops_per_block *
                                     static_cast<Index>(batch.blocks.size()));
  }
  return {std::move(indices), flops};
}

void complete_symmetric_sum(Matrix& lower) {
  mirror_lower(lower);
  if (!lower.allFinite()) throw std::overflow_error("a sum over tasks");
}

}  // namespace metaridge
