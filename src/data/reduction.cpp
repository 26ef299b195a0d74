#include "data/reduction.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/lane_reducer.h"
#include "data/thin_qr.h"
#include "runtime/parallel_sum.h"

namespace metaridge {
namespace {

struct ReductionSums {
  TaskCounts counts;
  std::vector<WithinTaskResidual> residuals_by_fold;
  METARIDGE_FIELDS(counts, residuals_by_fold)
};

class BatchReducer {
 public:
  BatchReducer(const TaskData& data, const ColumnTransform& transform,
               const std::vector<double>& weights, ReductionSums& sums)
      : data_(data),
        transform_(transform),
        weights_(weights),
        sums_(sums),
        lanes_(data, transform, weights) {}

  void reduce_batch(TaskBatch& batch, Index column_count) {
    // Each block has the rows that were planned for it, and may use fewer.
    const View out = reduced_.get_view(batch.row_count, column_count + 1);
    const Index planned_row_count = batch.row_count;
    batch.squared_norms.resize(batch.tasks.size());
    batch.within_task_squares.resize(batch.tasks.size());
    lanes_.reduce_small_tasks(
        batch, out, sums_.residuals_by_fold[batch.fold].gram, blocks_);
    const View rows =
        transform_rows(gather_rows(batch), transform_, transformed_);
    Index input_row = 0;
    for (SharedDesignBlock* block : blocks_) {
      const Index task = batch.tasks[block->first_task];
      const View part = rows.slice_rows(input_row, data_.get_task_size(task));
      if (!weights_.empty()) as_eigen_map(part) *= std::sqrt(weights_[task]);
      reduce_block(batch, *block, part,
                   out.slice_rows(block->first_row, block->row_count));
      input_row += part.rows;
    }
    const bool has_tall_task = count_batch(batch);
    batch.row_count = 0;
    for (const SharedDesignBlock& block : batch.blocks)
      batch.row_count += block.row_count;
    if (batch.row_count < planned_row_count) compact_blocks(batch, out);
    if (has_tall_task || transform_.map.size() > 0 || !weights_.empty() ||
        batch.reduced.shared_responses.size() > 0)
      batch.reduced.rows = as_eigen_map(out.slice_rows(0, batch.row_count));
  }

 private:
  static void compact_blocks(TaskBatch& batch, const View& rows) {
    int row = 0;
    for (SharedDesignBlock& block : batch.blocks) {
      for (Index j = 0; j < rows.cols; ++j) {
        for (Index i = 0; i < block.row_count; ++i)
          rows(row + i, j) = rows(block.first_row + i, j);
      }
      block.first_row = row;
      row += block.row_count;
    }
  }

  // Lowers the block's row count to its rank.
  void reduce_block(TaskBatch& batch, SharedDesignBlock& block,
                    const View& rows, const View& out) {
    const Index p = transform_.random_count;
    const View responses = load_responses(batch, block, rows);
    for (Index j = 0; j < responses.cols; ++j)
      batch.squared_norms[block.first_task + j] =
          as_eigen_map(responses).col(j).squaredNorm();
    const bool is_tall = rows.rows >= p;
    if (is_tall)
      block.row_count = static_cast<int>(
          qr_.factorise_design(rows.slice_cols(0, p), out.slice_cols(0, p)));
    const View reduced = out.slice_rows(0, block.row_count);
    const View last_column = reduced.slice_cols(rows.cols - 1, 1);
    const bool is_shared = block.response_offset >= 0;
    const View reduced_responses =
        is_shared ? View(batch.reduced.shared_responses.data() +
                             block.response_offset,
                         block.row_count, block.task_count)
                  : last_column;
    if (is_tall) {
      const View others = rows.slice_cols(p, rows.cols - 1 - p);
      qr_.project_columns(others, reduced.slice_cols(p, others.cols));
      qr_.project_columns(responses, reduced_responses);
      for (Index j = 0; j < responses.cols; ++j)
        batch.within_task_squares[block.first_task + j] =
            as_eigen_map(responses).col(j).squaredNorm();
      add_residual_gram(others, responses,
                        sums_.residuals_by_fold[batch.fold].gram);
    } else {
      copy_into(reduced, rows);
      copy_into(reduced_responses, responses);
    }
    if (is_shared)
      as_eigen_map(last_column) =
          as_eigen_map(reduced_responses).rowwise().mean();
  }

  View gather_rows(const TaskBatch& batch) {
    Index row_count = 0;
    for (const SharedDesignBlock* block : blocks_)
      row_count += data_.get_task_size(batch.tasks[block->first_task]);
    const View raw = raw_.get_view(row_count, data_.get_column_count() + 1);
    Index row = 0;
    for (const SharedDesignBlock* block : blocks_) {
      const Index task = batch.tasks[block->first_task];
      const View part = raw.slice_rows(row, data_.get_task_size(task));
      data_.copy_task(task, part);
      // The transform turns a zero response into minus the offset.
      if (block->response_offset >= 0)
        as_eigen_map(part).rightCols(1).setZero();
      row += part.rows;
    }
    return raw;
  }

  View load_responses(const TaskBatch& batch, const SharedDesignBlock& block,
                      const View& rows) {
    const View last_column = rows.slice_cols(rows.cols - 1, 1);
    if (block.response_offset < 0) return last_column;
    const View out = responses_.get_view(rows.rows, block.task_count);
    for (int i = 0; i < block.task_count; ++i) {
      data_.copy_response(batch.tasks[block.first_task + i],
                          out.data + i * out.stride);
      as_eigen_map(out).col(i) = as_eigen_map(out).col(i) / transform_.scale +
                                 as_eigen_map(last_column);
    }
    return out;
  }

  // Overwrites the first of the `responses`.
  static void add_residual_gram(const ConstView& others, const View& responses,
                                const View& gram) {
    const Index last = others.cols;
    gram(last, last) += sum_squares(responses);
    if (last == 0) return;
    for (Index j = 1; j < responses.cols; ++j)
      as_eigen_map(responses).col(0) += as_eigen_map(responses).col(j);
    multiply_into(gram.get_block(0, 0, last, last), others, others,
                  Transpose::left,
                  {static_cast<double>(responses.cols), true, true});
    multiply_into(gram.get_block(last, 0, 1, last), responses.slice_cols(0, 1),
                  others, Transpose::left, kAdd);
  }

  // Returns whether a task has at least p rows.
  bool count_batch(const TaskBatch& batch) {
    const Index p = transform_.random_count;
    Index row_count = 0;
    Index reduced_row_count = 0;
    Index moment_count = 0;
    Index full_rank_count = 0;
    bool has_tall_task = false;
    for (const SharedDesignBlock& block : batch.blocks) {
      const Index n = data_.get_task_size(batch.tasks[block.first_task]);
      const Index rank = block.row_count;
      has_tall_task = has_tall_task || n >= p;
      row_count += block.task_count * n;
      reduced_row_count += block.task_count * rank;
      moment_count += rank * (rank + 1) / 2;
      if (rank == p) full_rank_count += block.task_count;
    }
    add_value(sums_.counts, TaskCounts{static_cast<double>(batch.tasks.size()),
                                       static_cast<double>(batch.blocks.size()),
                                       static_cast<double>(row_count),
                                       static_cast<double>(reduced_row_count),
                                       static_cast<double>(full_rank_count),
                                       static_cast<double>(moment_count),
                                       std::reduce(batch.squared_norms.begin(),
                                                   batch.squared_norms.end())});
    sums_.residuals_by_fold[batch.fold].row_count +=
        static_cast<double>(row_count - reduced_row_count);
    return has_tall_task;
  }

  const TaskData& data_;
  const ColumnTransform& transform_;
  const std::vector<double>& weights_;
  ReductionSums& sums_;
  LaneReducer lanes_;
  std::vector<SharedDesignBlock*> blocks_;  // those that `lanes_` leaves
  ThinQr qr_;
  Workspace raw_;
  Workspace transformed_;
  Workspace reduced_;
  Workspace responses_;
};

// A batch holds tasks of one fold. Blocks get the most rows they could keep.
std::vector<TaskBatch> plan_batches(const TaskData& data,
                                    const std::vector<int>& folds, Index p,
                                    bool can_share_designs) {
  // These bound the workspaces of a batch at a few megabytes.
  constexpr Index kMaxRawRows = 8192;
  constexpr Index kMaxResponses = 262144;
  std::vector<int> order(data.get_task_count());
  std::iota(order.begin(), order.end(), 0);
  if (!std::is_sorted(folds.begin(), folds.end())) {
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return folds[a] < folds[b]; });
  }
  std::vector<TaskBatch> batches;
  Index raw_row_count = 0;
  Index response_count = 0;
  for (const int task : order) {
    const Index n = data.get_task_size(task);
    const auto row_count = static_cast<int>(std::min(n, p));
    const bool can_extend = !batches.empty() &&
                            batches.back().fold == folds[task] &&
                            response_count < kMaxResponses;
    if (can_extend && can_share_designs &&
        data.has_same_design(batches.back().tasks.back(), task)) {
      ++batches.back().blocks.back().task_count;
    } else {
      if (!can_extend || batches.back().row_count + row_count > kBatchRows ||
          raw_row_count > kMaxRawRows) {
        check_interrupt();
        const std::size_t capacity =
            batches.empty() ? 0 : batches.back().blocks.size();
        batches.emplace_back().fold = folds[task];
        batches.back().blocks.reserve(capacity);
        batches.back().tasks.reserve(capacity);
        raw_row_count = response_count = 0;
      }
      TaskBatch& batch = batches.back();
      batch.blocks.push_back({static_cast<int>(batch.row_count), row_count,
                              static_cast<int>(batch.tasks.size()), 1, -1});
      batch.row_count += row_count;
      raw_row_count += n;
    }
    batches.back().tasks.push_back(task);
    response_count += n + p;
  }
  for (TaskBatch& batch : batches) {
    int offset = 0;
    for (SharedDesignBlock& block : batch.blocks) {
      if (block.task_count == 1) continue;
      block.response_offset = offset;
      offset += block.row_count * block.task_count;
    }
    batch.reduced.shared_responses.setZero(offset);
  }
  return batches;
}

}  // namespace

Reduction reduce_tasks(const TaskData& data, const std::vector<int>& folds,
                       ColumnTransform transform,
                       const std::vector<double>& weights) {
  Reduction out;
  out.transform = std::move(transform);
  out.column_count = out.transform.map.size() == 0
                         ? data.get_column_count()
                         : out.transform.map.cols() - 1;
  out.batches =
      plan_batches(data, folds, out.transform.random_count, weights.empty());
  const Index size = out.column_count - out.transform.random_count + 1;
  ReductionSums zero;
  zero.residuals_by_fold.assign(
      out.batches.empty() ? 1 : out.batches.back().fold + 1,
      {Matrix::Zero(size, size)});
  const auto flops = static_cast<double>(
      data.get_row_count() * (100 + 4 * out.column_count * out.column_count));
  ReductionSums sums = sum_in_parallel(
      static_cast<Index>(out.batches.size()), flops, zero,
      [&](Index first, Index last, ReductionSums& part) {
        BatchReducer reducer(data, out.transform, weights, part);
        for (Index i = first; i < last; ++i) {
          check_interrupt();
          reducer.reduce_batch(out.batches[i], out.column_count);
        }
      });
  out.counts = sums.counts;
  out.whitenings_by_fold.resize(sums.residuals_by_fold.size());
  out.residuals_by_fold = std::move(sums.residuals_by_fold);
  return out;
}

}  // namespace metaridge
