// The sites of a model with several factors, for the rows of one process.
#ifndef METARIDGE_FAMILIES_FACTOR_SITE_ROWS_H
#define METARIDGE_FAMILIES_FACTOR_SITE_ROWS_H

#include <vector>

#include "families/site_arrays.h"
#include "passes/factor_passes.h"
#include "shared_effects/supernodal_cholesky.h"

namespace metaridge {

// With W the sparse design and X the fixed effects.
struct FactorGradientSums {
  Matrix level_scores;          // W' times `kScore` and `kPredictorGradient`
  Vector coefficient_gradient;  // X' times `kPredictorGradient`
  METARIDGE_FIELDS(level_scores, coefficient_gradient)
};

class FactorSiteRows : public SiteArrays {
 public:
  // `fixed_basis` gives X from the caller's columns. `factors` and `tree` must
  // outlive the object.
  FactorSiteRows(const FactorRows& rows,
                 const std::vector<EffectFactor>& factors,
                 const EliminationTree& tree, const Matrix& fixed_basis,
                 FamilyKind kind);
  FactorSiteRows(const FactorSiteRows&) = delete;
  FactorSiteRows& operator=(const FactorSiteRows&) = delete;

  ResponseTotals sum_responses();
  // Keeps the sites the same functions of the predictor.
  void set_parameters(const Vector& coefficients, double new_dispersion);
  // W' times one array.
  Matrix sum_array_by_level(RowArray array);
  // `kPredictorStep` becomes W `effects`.
  void set_predictor_step(const Vector& effects);
  // From the result of `SupernodalCholesky::extract_covariances`.
  void set_variances(const Vector& covariances);
  // The same, from the inverted equations of these rows.
  void compute_variances(const SupernodalCholesky& inverse);
  // As `add_count_terms`.
  FamilyDeviancePass::Result sum_count_terms();
  FactorGradientSums sum_gradient_terms();
  // The sums of `kPredictor` and of its squares.
  Vector sum_predictor_powers();

  // The equations of the sites' Gaussian model for the random effects. A call
  // overwrites the last result.
  const NormalEquations& build_equations();
  // Those for `all_factors`, of which the last is X. Without its score in the
  // fixed effects, that model has `coefficients` as its own estimate.
  const NormalEquations& build_full_equations(
      const EliminationTree& full_tree,
      const std::vector<EffectFactor>& all_factors, const Vector& coefficients);

 private:
  Matrix sum_by_level(const ConstView& values) const;
  // For compressed `rows`, and a response whose mean is `mean` plus the random
  // effects.
  void weigh_equations(NormalEquations& out, const EliminationTree& tree,
                       const std::vector<EffectFactor>& factors,
                       const ConstView& rows, const Vector& mean);

  FactorRows data_;
  const std::vector<EffectFactor>& factors_;
  const EliminationTree& tree_;
  // The compressed rows of W, above those of X. The views are those two parts.
  Matrix all_rows_;
  ConstView compressed_;
  ConstView fixed_rows_;
  NormalEquations equations_;
  NormalEquations full_equations_;
};

}  // namespace metaridge

#endif
