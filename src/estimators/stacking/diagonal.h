// The default's first estimate: independent random effects, with one variance
// for each group of columns.
#ifndef METARIDGE_ESTIMATORS_STACKING_DIAGONAL_H
#define METARIDGE_ESTIMATORS_STACKING_DIAGONAL_H

#include "estimators/likelihood/variance_components.h"

namespace metaridge {

// The deviance to second order in those variances.
struct DiagonalExpansion {
  Vector variances;
  Vector gradient;
  Matrix information;
  Vector precisions;  // the sums of the diagonal of Z' V^-1 Z
};

// One step of scoring, after which the slopes' variances are shrunk towards a
// common value by empirical Bayes. Returns the p x p diagonal matrix.
Matrix shrink_diagonal(const DiagonalExpansion& expansion,
                       const Standardisation& columns);

struct DiagonalFit {
  VarianceParameters parameters;
  FixedEffectsFit fixed_effects;
  double gap = 0;
  bool is_converged = true;
  ComponentsFit common;  // with one variance for all slopes
};

// The maximum of the likelihood, from several starts, and shrunk. Unless it is
// clearly better, the result has one variance for all slopes instead.
DiagonalFit fit_diagonal_model(Likelihood& likelihood,
                               const Standardisation& columns,
                               HessianChoice choice);

}  // namespace metaridge

#endif
