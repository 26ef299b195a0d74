#include "families/factor_site_rows.h"

#include "families/row_gradient.h"

namespace metaridge {

FactorSiteRows::FactorSiteRows(const FactorRows& rows,
                               const std::vector<EffectFactor>& factors,
                               const EliminationTree& tree,
                               const Matrix& fixed_basis, FamilyKind kind)
    : SiteArrays(kind, 0),
      data_(rows),
      factors_(factors),
      tree_(tree),
      all_rows_(compress_rows(tree, factors, rows.design, fixed_basis)),
      compressed_(ConstView(all_rows_).slice_rows(
          0, all_rows_.rows() - fixed_basis.cols())),
      fixed_rows_(ConstView(all_rows_).slice_rows(compressed_.rows,
                                                  fixed_basis.cols())) {
  resize_rows(rows.design.rows);
  copy_into(view_arrays(kResponse), rows.response);
  if (data_.extras.cols == 0) {
    map_array(kWeight).setOnes();
  } else {
    copy_into(view_arrays(kWeight), rows.extras.slice_cols(1, 1));
  }
}

ResponseTotals FactorSiteRows::sum_responses() {
  ResponseTotals totals;
  for (Index i = 0; i < row_count; ++i)
    totals.add_row(kind, get_array(kResponse)[i], get_array(kWeight)[i]);
  return totals;
}

void FactorSiteRows::set_parameters(const Vector& coefficients,
                                    double new_dispersion) {
  dispersion = new_dispersion;
  const Vector mean =
      compute_product(fixed_rows_, coefficients, Transpose::left);
  for (Index i = 0; i < row_count; ++i) {
    get_array(kFixedPredictor)[i] =
        mean[i] + (data_.extras.cols == 0 ? 0 : data_.extras(i, 0));
    set_site(i, get_array(kCurvature)[i], get_site_slope(i));
  }
}

Matrix FactorSiteRows::sum_by_level(const ConstView& values) const {
  Matrix out = Matrix::Zero(tree_.column_count, values.cols);
  for (Index k = 0; k < values.cols; ++k) {
    check_interrupt();
    Index offset = 0;
    for (const EliminationStage& stage : tree_.stages) {
      const EffectFactor& factor = factors_[stage.factor];
      for (Index i = 0; i < row_count; ++i) {
        const int level = factor.get_level(i);
        if (level < 0) continue;
        double* sums = &out(stage.level_columns[level], k);
        const double value = values(i, k);
        for (Index j = 0; j < stage.width; ++j)
          sums[j] += value * compressed_(offset + j, i);
      }
      offset += stage.width;
    }
  }
  return out;
}

Matrix FactorSiteRows::sum_array_by_level(RowArray array) {
  return sum_by_level(view_arrays(array));
}

void FactorSiteRows::set_predictor_step(const Vector& effects) {
  map_array(kPredictorStep) =
      multiply_rows(tree_, factors_, compressed_, 0, effects);
}

void FactorSiteRows::set_variances(const Vector& covariances) {
  map_array(kVariance) =
      compute_row_variances(tree_, factors_, covariances, compressed_, 0);
}

void FactorSiteRows::compute_variances(const SupernodalCholesky& inverse) {
  map_array(kVariance) = inverse.compute_variances(factors_, compressed_, 0);
}

FamilyDeviancePass::Result FactorSiteRows::sum_count_terms() {
  FamilyDeviancePass::Result sums;
  add_count_terms(*this, sums);
  return sums;
}

FactorGradientSums FactorSiteRows::sum_gradient_terms() {
  return {sum_by_level(view_arrays(kScore, 2)),
          compute_product(fixed_rows_, view_arrays(kPredictorGradient))};
}

Vector FactorSiteRows::sum_predictor_powers() {
  Vector sums(2);
  sums << map_array(kPredictor).sum(), map_array(kPredictor).square().sum();
  return sums;
}

void FactorSiteRows::weigh_equations(NormalEquations& out,
                                     const EliminationTree& tree,
                                     const std::vector<EffectFactor>& factors,
                                     const ConstView& rows,
                                     const Vector& mean) {
  // Keeps the working response finite where a curvature underflows.
  constexpr double kMinCurvature = 1e-100;
  const Eigen::ArrayXd roots = map_array(kCurvature).max(kMinCurvature).sqrt();
  const Vector response = map_array(kScore) / roots +
                          roots * (map_array(kPredictor) -
                                   map_array(kFixedPredictor) + mean.array());
  out.sum_rows(tree, factors, rows, response, roots.data());
}

const NormalEquations& FactorSiteRows::build_equations() {
  weigh_equations(equations_, tree_, factors_, compressed_,
                  Vector::Zero(row_count));
  return equations_;
}

const NormalEquations& FactorSiteRows::build_full_equations(
    const EliminationTree& full_tree,
    const std::vector<EffectFactor>& all_factors, const Vector& coefficients) {
  weigh_equations(full_equations_, full_tree, all_factors, all_rows_,
                  compute_product(fixed_rows_, coefficients, Transpose::left));
  full_equations_.response_products.tail(fixed_rows_.rows) -=
      compute_product(fixed_rows_, view_arrays(kScore));
  return full_equations_;
}

}  // namespace metaridge
