// The derivatives of an approximate deviance in the rows' linear predictors,
// and in the dispersion.
#ifndef METARIDGE_FAMILIES_ROW_GRADIENT_H
#define METARIDGE_FAMILIES_ROW_GRADIENT_H

#include "families/site_posterior.h"

namespace metaridge {

// Adds what a count's rows give beyond the kernels' terms: the negative
// binomial's gamma functions and information, and the Pearson statistic.
void add_count_terms(SiteArrays& rows, FamilyDeviancePass::Result& sums);

// For any approximation but quadrature. Sets `kPredictorGradient`, and returns
// the derivative in the dispersion of the kernels' terms.
double differentiate_rows(SitePosterior& posterior,
                          Approximation approximation);

DispersionTerms compute_row_terms(SiteArrays& rows, Index row,
                                  double predictor);
// The derivative in the dispersion that acts through the curvatures, whose
// multipliers are `kVariance`, and through the mode, whose multipliers are
// `kPredictorStep`. The direct part is added with `direct_weight`.
double differentiate_at_mode(SiteArrays& rows, double direct_weight);

}  // namespace metaridge

#endif
