#include "data/spectral_posterior.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/cholesky.h"
#include "linalg/eigensolver.h"

namespace metaridge {

SpectralPosterior::SpectralPosterior(const SelectedTasks& tasks,
                                     const TaskPrior& prior)
    : tasks_(tasks),
      prior_(prior),
      sigma_(std::sqrt(prior.residual_variance)),
      relative_factor_(prior.covariance_factor / sigma_),
      whitener_(relative_factor_),
      loader_(tasks.data, tasks.reduction.transform) {}

void SpectralPosterior::load_batch(BatchCursor& cursor) {
  batch_ = &cursor.get_batch();
  rows_ = cursor.get_view().rows;
  z_lambda_ = whitener_.multiply_by_covariance_factor(rows_, workspaces_[0]);
  fitted_ = workspaces_[1].get_view(rows_.rows, 1);
  multiply_into(fitted_, rows_.slice_cols(0, prior_.mean.size()), prior_.mean);
}

void SpectralPosterior::load_block(const SharedDesignBlock& block) {
  block_ = block;
  design_ =
      rows_.get_block(block.first_row, 0, block.row_count, prior_.mean.size());
  const ConstView z_lambda =
      z_lambda_.slice_rows(block.first_row, block.row_count);
  Eigendecomposition decomposition = compute_eigendecomposition(
      compute_symmetric_product(z_lambda, z_lambda, Transpose::right));
  values_ = decomposition.values.cwiseMax(0);
  vectors_ = std::move(decomposition.vectors);
  rotated_z_lambda_ = compute_product(vectors_, z_lambda, Transpose::left);
  const Vector& ratios = prior_.scales.ratios;
  shrinkage_.resize(values_.size(), ratios.size());
  log_determinants_.resize(ratios.size());
  for (Index k = 0; k < ratios.size(); ++k) {
    shrinkage_.col(k) = (values_.array() + 1 / ratios[k]).inverse();
    log_determinants_[k] = sum_logarithms(
        values_.size(), [&](Index i) { return 1 + ratios[k] * values_[i]; });
  }
}

void SpectralPosterior::load_task(int index_in_block) {
  const int index = block_.first_task + index_in_block;
  task_ = batch_->tasks[index];
  const BatchView view = {rows_, batch_->reduced.shared_responses.data(),
                          batch_->blocks};
  const Vector residuals =
      as_eigen_map(view.get_responses(block_)).col(index_in_block) -
      as_eigen_map(fitted_).col(0).segment(block_.first_row, block_.row_count);
  scores_ = compute_product(vectors_, residuals, Transpose::left) / sigma_;
  quadratic_forms_ =
      compute_product(shrinkage_, Vector(scores_.cwiseAbs2()), Transpose::left)
              .array() /
          prior_.scales.ratios.array() +
      compute_within_task_squares(index);
}

// With columns besides Z they depend on the mean, so the rows are read again.
// The posterior mean is subtracted first, so that large effects cancel no
// digits.
double SpectralPosterior::compute_within_task_squares(int index_in_batch) {
  const Index d = prior_.mean.size();
  const Index p = relative_factor_.rows();
  if (d == p || tasks_.data.get_task_size(task_) == block_.row_count)
    return batch_->within_task_squares[index_in_batch] /
           prior_.residual_variance;
  const Vector shrinkage = compute_shrinkage(1);
  Vector coefficients(d + 1);
  coefficients << prior_.mean, -1;
  coefficients.head(p) += compute_product(prior_.covariance_factor,
                                          compute_spherical_effects(shrinkage));
  const double total =
      compute_product(loader_.load_task(task_), coefficients).squaredNorm() /
      prior_.residual_variance;
  return std::max(total - shrinkage.cwiseProduct(scores_).squaredNorm(), 0.0);
}

Vector SpectralPosterior::blend_shrinkage(
    const Eigen::ArrayXd& probabilities) const {
  const TaskScales& scales = prior_.scales;
  return scales.mixture_weight * average_shrinkage(probabilities) +
         (1 - scales.mixture_weight) *
             compute_shrinkage(scales.reference_ratio);
}

Vector SpectralPosterior::compute_spherical_effects(
    const Vector& shrinkage) const {
  return compute_product(rotated_z_lambda_,
                         Vector(shrinkage.cwiseProduct(scores_)),
                         Transpose::left);
}

SpectralPosterior::Query SpectralPosterior::project_rows(
    const ConstView& rows) const {
  Query query;
  query.z_lambda = compute_product(rows.slice_cols(0, relative_factor_.rows()),
                                   relative_factor_);
  query.loadings =
      compute_product(query.z_lambda, rotated_z_lambda_, Transpose::right);
  query.means = compute_product(query.loadings,
                                Matrix(scores_.asDiagonal() * shrinkage_));
  query.variances =
      compute_product(Matrix(query.loadings.cwiseAbs2()), shrinkage_);
  const Vector prior_variances = query.z_lambda.rowwise().squaredNorm();
  for (Index k = 0; k < query.variances.cols(); ++k) {
    query.variances.col(k) =
        prior_.scales.ratios[k] *
        (prior_variances - query.variances.col(k)).cwiseMax(0);
  }
  return query;
}

}  // namespace metaridge
