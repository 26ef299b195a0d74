// A whole fit of a binary or count response with several factors, or curves.
#ifndef METARIDGE_FAMILIES_FIT_FAMILY_FACTORS_H
#define METARIDGE_FAMILIES_FIT_FAMILY_FACTORS_H

#include <optional>

#include "families/factor_sites.h"
#include "families/task_likelihood.h"
#include "optim/nonnegative_qp.h"
#include "shared_effects/factor_model.h"

namespace metaridge {

class FamilyFactorFitter : private MarginalModel {
 public:
  // `spec` has no fixed factors, and `options` no quadrature.
  FamilyFactorFitter(FactorSource& source, const FactorModelSpec& spec,
                     const FamilyOptions& options, Index max_dense_columns);

  // The record has the entries of `fit_factors` and of `fit_family`, and the
  // `predictor_variance` over the rows.
  Record fit_model();
  // As `evaluate_family`, for the point of unstructured terms.
  Record evaluate_at(const FamilyParameters& parameters);

 private:
  MarginalDeviance compute_deviance(
      const FamilyParameters& parameters) override;
  void update_information() override;
  LocalModel& get_variance_model() override { return *subproblem_; }
  double get_task_count() const override {
    return static_cast<double>(sites_.tree.column_count);
  }

  void select_structure(TermStructure structure);
  // The point is in the selected structure.
  FamilyParameters compute_start();
  // With the default's options, in the selected structure.
  MarginalFit optimise_structure(FamilyParameters start);
  MarginalFit fit_default();
  Record record_working_model(const MarginalFit& fit);

  const FamilyOptions& options_;
  FactorModel model_;
  FactorSites sites_;
  const EliminationTree full_tree_;  // with the fixed effects
  SupernodalCholesky full_cholesky_;
  ResponseTotals totals_;
  Approximation approximation_;
  std::optional<CovarianceStructure> structure_;
  std::optional<PsdSubproblemSolver> subproblem_;
  // While it exists, the variances are the diagonal of the point, as a column.
  std::optional<NonnegativeQpSolver> weight_subproblem_;
  // Of the last evaluation.
  Matrix point_;
  FamilyDeviancePass::Result sums_;
};

}  // namespace metaridge

#endif
