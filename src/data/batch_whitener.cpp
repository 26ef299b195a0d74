#include "data/batch_whitener.h"

#include "linalg/cholesky.h"

namespace metaridge {

void BatchWhitener::whiten_batch(const BatchView& view, const TaskBatch& batch,
                                 WhitenedSums* sums) {
  const Index p = whitening_.covariance_factor.rows();
  const Index size = view.rows.cols;
  const bool has_information =
      sums != nullptr && sums->cross_information.size() > 0;
  BatchRows& whitened = batch.whitened;
  whitened.rows.resize(batch.row_count, size);
  whitened.shared_responses.resize(batch.reduced.shared_responses.size());
  batch.whitening_generation = whitening_.generation;
  const View z_lambda =
      whitener_.multiply_by_covariance_factor(view.rows, workspace_);
  const View solved =
      solved_workspace_.get_view(has_information ? batch.row_count : 0, p);
  for (const SharedDesignBlock& block : view.blocks) {
    const Index n = block.row_count;
    const ConstView w = whitener_.compute_inverse_factor(
        z_lambda.slice_rows(block.first_row, n), whitening_.residual_variance);
    left_multiply_triangular(View(whitened.rows).slice_rows(block.first_row, n),
                             w, view.get_design(block, size));
    if (block.response_offset >= 0) {
      multiply_into({whitened.shared_responses.data() + block.response_offset,
                     n, block.task_count},
                    w, view.get_responses(block));
    }
    if (sums == nullptr) continue;
    sums->log_determinant += block.task_count * compute_log_determinant(w);
    sums->task_count += block.task_count;
    sums->row_count += static_cast<double>(block.task_count * n);
    if (!has_information) continue;
    const ConstView inverse = compute_inverse(w);
    multiply_into(solved.slice_rows(block.first_row, n), inverse,
                  view.get_design(block, p));
    sums->residual_information += block.task_count * sum_squares(inverse);
  }
  if (sums == nullptr) return;
  add_batch_gram(sums->gram, {whitened.rows, whitened.shared_responses.data(),
                              batch.blocks});
  if (has_information)
    add_design_gram(sums->cross_information, solved, batch.blocks, workspace_);
}

// V^-1 = W'W, for a lower triangular W.
ConstView BatchWhitener::compute_inverse(const ConstView& w) {
  const View pair = inverse_workspace_.get_view(w.rows, 2 * w.rows);
  const View transposed = pair.slice_cols(0, w.rows);
  const View inverse = pair.slice_cols(w.rows, w.rows);
  as_eigen_map(transposed) = as_eigen_map(w).transpose();
  right_multiply_triangular(inverse, transposed, w);
  return inverse;
}

// `add_design_gram` for [design y], with each task's own response.
void BatchWhitener::add_batch_gram(const View& total, const BatchView& view) {
  add_design_gram(total, view.rows, view.blocks, workspace_);
  const Index d = view.rows.cols - 1;
  for (const SharedDesignBlock& block : view.blocks) {
    if (block.response_offset < 0) continue;
    const auto mean = as_eigen_map(view.rows).col(d).segment(block.first_row,
                                                             block.row_count);
    total(d, d) += (as_eigen_map(view.get_responses(block)).colwise() - mean)
                       .squaredNorm();
  }
}

}  // namespace metaridge
