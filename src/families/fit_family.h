// A whole fit of a binary or count response with one grouping factor.
#ifndef METARIDGE_FAMILIES_FIT_FAMILY_H
#define METARIDGE_FAMILIES_FIT_FAMILY_H

#include "families/task_likelihood.h"

namespace metaridge {

// Expectation propagation stacks candidates, and the other approximations
// maximise the likelihood. R's `new_metaridge()` reads the record.
Record fit_family(TaskAggregator& aggregator, const ModelSpec& spec,
                  const FamilyOptions& options);

// The deviance and its gradient at `parameters`, in the standardised columns.
Record evaluate_family(TaskAggregator& aggregator, const ModelSpec& spec,
                       const FamilyOptions& options,
                       const FamilyParameters& parameters);

// Throws std::invalid_argument unless there are p x p variances and q
// coefficients.
void check_parameter_shapes(const FamilyParameters& parameters, Index p,
                            Index q);
Record record_deviance(const MarginalDeviance& deviance);

// The uncertainty of the standardised fixed effects.
struct CoefficientCovariance {
  // `raw_basis` gives the caller's coefficients from the standardised ones.
  CoefficientCovariance(const MarginalFit& fit, const Matrix& raw_basis,
                        int intercept);

  Matrix covariance;
  // Without the directions in which the likelihood has no maximum. Their
  // variance would move predictions of 0 or 1 to a half.
  Matrix bounded_covariance;
  ColumnIndices separating_columns;  // the caller's, along those directions
};

// Adds the entries that do not depend on the number of grouping factors.
void append_fit_record(Record& out, const MarginalFit& fit,
                       const FamilyDeviancePass::Result& sums, double row_count,
                       const Standardisation& columns,
                       const CoefficientCovariance& uncertainty);

// A linear predictor is neither centred nor scaled by the response.
inline void keep_response_units(ColumnTransform& transform) {
  transform.map.rightCols(1).setZero();
  transform.scale = 1;
}

}  // namespace metaridge

#endif
