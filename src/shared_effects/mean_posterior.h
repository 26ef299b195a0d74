// The mean of a model with shared effects: its curves and fixed effects, their
// covariance, and what Satterthwaite's degrees of freedom need.
#ifndef METARIDGE_SHARED_EFFECTS_MEAN_POSTERIOR_H
#define METARIDGE_SHARED_EFFECTS_MEAN_POSTERIOR_H

#include <optional>

#include "shared_effects/variance_estimate.h"

namespace metaridge {

// Uncorrelated changes of the variance parameters, each of one standard error,
// as columns in the coordinates of the estimate's blocks. A variance at zero is
// held there. If `is_optimum`, and that is cheap, they come from the observed
// information, which overwrites the state of `deviance`. There is no result if
// the parameters are too many for a matrix of their information.
std::optional<Matrix> compute_variance_errors(ProfiledDeviance& deviance,
                                              const VarianceEstimate& estimate,
                                              bool is_optimum);

// In the standardised units. The mean's columns are the last of the tree: the
// curves, the fixed factors, then the q other fixed effects.
struct MeanPosterior {
  Matrix covariance;
  // Satterthwaite's degrees of freedom for the columns of the fixed factors.
  // The entries for the mean's other columns are zero.
  Vector level_df;
  // How the covariance of the last q columns changes with each error of the
  // variances, sigma2's included: a q x q matrix in each column. If those have
  // too many entries, or there are no errors, there are no columns...
  Matrix covariance_changes;
  // ...and this has the degrees of freedom of the caller's coefficients.
  Vector coefficient_df;
};

// At the last value of `deviance`. `coefficient_map` is D x q, and gives the
// caller's coefficients.
MeanPosterior compute_mean_posterior(
    const ProfiledDeviance& deviance, const CovarianceStructure& structure,
    const std::optional<Matrix>& variance_errors, Index mean_count,
    const Matrix& coefficient_map);

}  // namespace metaridge

#endif
