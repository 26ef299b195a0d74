#include "data/task_posterior.h"

namespace metaridge {

void TaskPosterior::load_batch(const BatchView& view) {
  z_lambda_ =
      whitener_.multiply_by_covariance_factor(view.rows, workspaces_[0]);
  fitted_ = workspaces_[1].get_view(view.rows.rows, 1);
  multiply_into(fitted_, view.rows.slice_cols(0, prior_.mean.size()),
                prior_.mean);
}

void TaskPosterior::condition_on_block(const BatchView& view,
                                       const SharedDesignBlock& block,
                                       double residual_variance) {
  block_z_lambda_ = z_lambda_.slice_rows(block.first_row, block.row_count);
  inverse_factor_ =
      whitener_.compute_inverse_factor(block_z_lambda_, residual_variance);
  whitened_z_lambda_ = {};
  solved_ = workspaces_[2].get_view(block.row_count, block.task_count);
  const View whitened =
      workspaces_[3].get_view(block.row_count, block.task_count);
  as_eigen_map(solved_) =
      as_eigen_map(view.get_responses(block)).colwise() -
      as_eigen_map(fitted_).col(0).segment(block.first_row, block.row_count);
  multiply_into(whitened, inverse_factor_, solved_);
  multiply_into(solved_, inverse_factor_, whitened, Transpose::left);
}

View TaskPosterior::compute_gain(const ConstView& rows, const View& variances) {
  const View z_lambda =
      whitener_.multiply_by_covariance_factor(rows, workspaces_[3]);
  if (whitened_z_lambda_.data == nullptr) {
    whitened_z_lambda_ =
        workspaces_[4].get_view(block_z_lambda_.rows, block_z_lambda_.cols);
    multiply_into(whitened_z_lambda_, inverse_factor_, block_z_lambda_);
  }
  const View gain = workspaces_[5].get_view(rows.rows, block_z_lambda_.rows);
  multiply_into(gain, z_lambda, whitened_z_lambda_, Transpose::right);
  as_eigen_map(variances).setZero();
  for (Index j = 0; j < z_lambda.cols; ++j)
    as_eigen_map(variances) += as_eigen_map(z_lambda).col(j).cwiseAbs2();
  for (Index j = 0; j < gain.cols; ++j)
    as_eigen_map(variances) -= as_eigen_map(gain).col(j).cwiseAbs2();
  return gain;
}

View TaskLoader::load_task(Index task) {
  check_interrupt();
  return transform_rows(data_.stack_tasks(task, task + 1, raw_), transform_,
                        transformed_);
}

void TaskLoader::replace_response(Index task, const View& rows) {
  const View raw = raw_.get_view(rows.rows, data_.get_column_count() + 1);
  const Vector previous = as_eigen_map(raw).rightCols(1);
  data_.copy_response(task, raw.slice_cols(raw.cols - 1, 1).data);
  if (rows.data == raw.data) return;
  as_eigen_map(rows).rightCols(1) +=
      (as_eigen_map(raw).rightCols(1) - previous) / transform_.scale;
}

}  // namespace metaridge
