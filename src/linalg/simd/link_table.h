// The arguments of the kernels for binary and count responses.
#ifndef METARIDGE_LINALG_SIMD_LINK_TABLE_H
#define METARIDGE_LINALG_SIMD_LINK_TABLE_H

#include "linalg/view.h"

namespace metaridge {

// The first three are binomial. The others have the log link.
enum class FamilyKind { logit, probit, cloglog, poisson, negative_binomial };

// exp() of a linear predictor is capped here, so that its square is finite.
constexpr double kMaxLinearPredictor = 100;

// Every array has room for `count` rounded up to a multiple of `kBand`.
struct LinkRows {
  FamilyKind kind;
  double dispersion;  // 1 / theta of the negative binomial
  Index count;
  const double* predictor;
  const double* response;  // a proportion, or a count
  const double* weight;    // the number of trials, or a prior weight
  // Outputs: the log likelihood without the terms that are free of the
  // predictor, its derivative, and minus its second and third derivatives.
  double* log_likelihood;
  double* score;
  double* curvature;
  double* curvature_slope;
};

// Each row's predictor has a normal posterior, centred on
// `LinkRows::predictor`, in which a quadratic (the site) stands for the row's
// log likelihood.
struct SiteRows {
  const double* variance;
  const double* score;
  const double* curvature;
  // A Gauss-Hermite rule for the standard normal distribution.
  int node_count;
  const double* nodes;
  const double* node_weights;
};
constexpr int kMaxSiteNodeCount = 64;

}  // namespace metaridge

#endif
