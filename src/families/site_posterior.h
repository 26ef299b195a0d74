// The normal approximation to a posterior of random effects. They are b =
// Lambda u with u standard normal, and a quadratic in the linear predictor (the
// site) stands for each row's log likelihood. With the sites' curvatures W, the
// posterior precision of u is A = I + Lambda' Z' W Z Lambda = L L'.
#ifndef METARIDGE_FAMILIES_SITE_POSTERIOR_H
#define METARIDGE_FAMILIES_SITE_POSTERIOR_H

#include "families/site_arrays.h"

namespace metaridge {

// The root mean square change of the sites at which expectation propagation
// stops. A fit's evaluations continue from each other's sites.
constexpr double kFitSiteTolerance = 2e-3;
constexpr double kPredictionSiteTolerance = 1e-5;

// The algorithms that update the sites. A subclass has the linear algebra.
class SitePosterior : public SiteArrays {
 public:
  SitePosterior(FamilyKind kind, double dispersion, double site_tolerance)
      : SiteArrays(kind, dispersion), site_tolerance_(site_tolerance) {}

  // Guesses the sites, and sets the effects to zero.
  void reset_sites();

  // Requires the first three arrays, and sites that have just been set. Updates
  // the sites and all that follows from them, and returns the deviance. That is
  // infinite if the posterior overflows. Quadrature starts from the Laplace
  // approximation.
  double approximate_posterior(Approximation approximation);
  // Applies the last update of expectation propagation, which was too small for
  // this evaluation but brings the next one closer.
  void apply_pending_sites();
  // Factorises A for the present sites. False if it overflows.
  virtual bool factorise_precision() = 0;
  // The next three need that factorisation.
  virtual double get_log_determinant() const = 0;
  virtual void compute_variances() = 0;  // into `kVariance`
  // `kPredictorStep` becomes the predictors' covariance times
  // `kPredictorGradient`. Needs the variances.
  virtual void multiply_by_covariance() = 0;

  Vector effects;  // u

 protected:
  void resize_arrays(Index rows, Index effect_count);
  // The Newton step from `effects`, into `step_` and `kPredictorStep`. Returns
  // its squared norm under A.
  virtual double compute_step() = 0;

  Vector step_;

 private:
  // Moves along that step, and keeps the sites the same functions.
  void apply_step(double length);
  // Moves to the mean under the present sites. False if A overflows.
  bool solve_sites();
  double sum_deviance_terms();
  double find_mode();
  double find_mode_from_any_sites();
  double propagate_expectations(bool is_near_solution);

  double site_tolerance_;
  double pending_damping_ = 0;
};

}  // namespace metaridge

#endif
