#include "families/task_sites.h"

#include "linalg/cholesky.h"

namespace metaridge {

void TaskSites::load_task(const ConstView& transposed_design,
                          const StripMatrix& transposed_factor) {
  design = transposed_design;
  full_design_ = spherical_storage_.get_view(transposed_factor.get_row_count(),
                                             design.cols);
  transposed_factor.multiply_into(
      full_design_, design.slice_rows(0, transposed_factor.get_column_count()));
  spherical_design = full_design_;
  compress_design();
  const Index rank = spherical_design.rows;
  resize_arrays(design.cols, rank);
  whitened = whitened_storage_.get_view(rank, design.cols);
  inverse_factor.resize(rank, rank);
  half_step_.resize(rank);
}

// The rows see u only through Z Lambda u. So any n x n matrix with the Gram
// matrix of Lambda' Z' gives their predictors the same posterior.
void TaskSites::compress_design() {
  // Calibrated with bench/width.R. Quadrature has fewer effects.
  constexpr Index kMinEffectCount = 12;
  constexpr double kMaxRowsPerEffect = 0.7;
  // Of a row's prior variance. It lets collinear rows be factorised.
  constexpr double kRelativeJitter = 1e-13;
  const Index n = design.cols;
  if (full_design_.rows < kMinEffectCount ||
      static_cast<double>(n) >
          kMaxRowsPerEffect * static_cast<double>(full_design_.rows))
    return;
  const View factor = product_storage_.get_view(n, n);
  multiply_into(factor, full_design_, full_design_, Transpose::left, kLower);
  for (Index j = 0; j < n; ++j) factor(j, j) *= 1 + kRelativeJitter;
  if (!get_kernels().factorise_cholesky(factor)) return;
  spherical_design = compressed_storage_.get_view(n, n);
  as_eigen_map(spherical_design) =
      as_eigen_map(factor).triangularView<Eigen::Lower>().transpose();
}

// At the posterior mean under the sites, u = Lambda' Z' score.
Vector TaskSites::compute_full_effects() {
  if (!is_compressed()) return effects;
  return compute_product(full_design_, view_arrays(kScore));
}

bool TaskSites::factorise_precision() {
  const View weighted = weighted_storage_.get_view(effects.size(), design.cols);
  scale_columns(weighted, spherical_design, get_array(kCurvature));
  multiply_into(inverse_factor, weighted, spherical_design, Transpose::right,
                kLower);
  for (Index j = 0; j < effects.size(); ++j) inverse_factor(j, j) += 1;
  return get_kernels().invert_cholesky(inverse_factor);
}

void TaskSites::compute_variances() {
  left_multiply_triangular(whitened, inverse_factor, spherical_design);
  double* variances = get_array(kVariance);
  for (Index j = 0; j < whitened.cols; ++j)
    variances[j] = as_eigen_map(whitened).col(j).squaredNorm();
}

ConstView TaskSites::compute_row_precision() {
  const Index n = design.cols;
  const View half = product_storage_.get_view(n, n);
  const View inverse = inverse_storage_.get_view(n, n);
  scale_columns(half, whitened, get_array(kCurvature));
  multiply_into(inverse, half, half, Transpose::left, {-1, false, false});
  as_eigen_map(inverse).diagonal() += map_array(kCurvature).matrix();
  return inverse;
}

void TaskSites::add_whitened_gram(const ConstView& rows, const View& out) {
  const View weighted = weighted_storage_.get_view(rows.rows, rows.cols);
  if (is_compressed()) {
    // V^-1 is small, so forming it saves one of the two wide products.
    multiply_into(weighted, rows, compute_row_precision());
    return multiply_into(out, weighted, rows, Transpose::right, kAddLower);
  }
  const View product = product_storage_.get_view(rows.rows, effects.size());
  scale_columns(weighted, rows, get_array(kCurvature));
  multiply_into(product, weighted, whitened, Transpose::right);
  multiply_into(out, weighted, rows, Transpose::right, kAddLower);
  multiply_into(out, product, product, Transpose::right, {-1, true, true});
}

// Z' (2 V^-1 + s t' + t s') Z Lambda, for the scores s and t = s plus the
// gradient in the predictors.
void TaskSites::add_factor_gradient(const View& out) {
  const View terms = weighted_storage_.get_view(full_design_.rows, design.cols);
  if (is_compressed()) {
    multiply_into(terms, full_design_, compute_row_precision(), Transpose::none,
                  {2});
  } else {
    const View half = product_storage_.get_view(terms.rows, terms.cols);
    scale_columns(half, whitened, get_array(kCurvature));
    multiply_into(terms, inverse_factor, half, Transpose::left, {2});
  }
  Matrix scores = as_eigen_map(view_arrays(kScore, 2));
  scores.col(1) += scores.col(0);
  Matrix projections = compute_product(full_design_, scores);
  projections.col(0).swap(projections.col(1));
  multiply_into(terms, projections, scores, Transpose::right, kAdd);
  multiply_into(out, design.slice_rows(0, out.rows), terms, Transpose::right,
                kAdd);
}

double TaskSites::compute_step() {
  step_ = -effects;
  multiply_into(step_, spherical_design, view_arrays(kScore), Transpose::none,
                kAdd);
  multiply_into(half_step_, inverse_factor, step_);
  multiply_into(step_, inverse_factor, half_step_, Transpose::left);
  multiply_into(view_arrays(kPredictorStep), spherical_design, step_,
                Transpose::left);
  return half_step_.squaredNorm();
}

double TaskSites::get_log_determinant() const {
  return compute_log_determinant(inverse_factor);
}

void TaskSites::multiply_by_covariance() {
  multiply_into(half_step_, whitened, view_arrays(kPredictorGradient));
  multiply_into(view_arrays(kPredictorStep), whitened, half_step_,
                Transpose::left);
}

}  // namespace metaridge
