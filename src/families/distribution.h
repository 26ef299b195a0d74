// The response distributions, beyond the vectorised kernels of their links.
#ifndef METARIDGE_FAMILIES_DISTRIBUTION_H
#define METARIDGE_FAMILIES_DISTRIBUTION_H

#include "linalg/dense.h"

namespace metaridge {

// Below this, 1 / theta changes the variance of no count under 1e6 by 1%.
constexpr double kMinDispersion = 1e-8;

inline bool is_binomial(FamilyKind kind) { return kind < FamilyKind::poisson; }
inline Index pad_to_band(Index count) {
  return (count + kBand - 1) / kBand * kBand;
}

// Is `response` a count, or a whole number of successes out of `weight`?
bool is_valid_response(FamilyKind kind, double response, double weight);
// The terms of a row's log likelihood that have no parameter.
double compute_log_constant(FamilyKind kind, double response, double weight);
// A finite linear predictor near the response, as in glm().
double guess_predictor(FamilyKind kind, double response, double weight);

// The negative binomial's log(gamma(y + theta) / gamma(theta) / theta^y), which
// the kernels omit, and its derivative in the dispersion 1 / theta.
struct GammaRatio {
  double value = 0;
  double derivative = 0;
};
GammaRatio compute_gamma_ratio(double response, double dispersion);

// Derivatives in the dispersion of the kernels' terms, for a weight of 1.
struct DispersionTerms {
  double log_likelihood;
  double score;
  double curvature;
  double information;  // of the deviance, roughly
};
DispersionTerms compute_dispersion_terms(double predictor, double response,
                                         double dispersion);

// For the standard normal distribution, so that the weights sum to 1.
struct GaussHermiteRule {
  explicit GaussHermiteRule(Index node_count);

  Vector nodes;
  Vector weights;
};

// The rule of `SiteArrays`, for predictors of at most that posterior variance.
const GaussHermiteRule& choose_site_rule(FamilyKind kind, double variance);

// For each row (mean, variance, response, weight), the log probability of the
// response if the linear predictor is normal with that mean and variance.
Vector integrate_log_density(FamilyKind kind, double dispersion,
                             const ConstView& rows);

}  // namespace metaridge

#endif
