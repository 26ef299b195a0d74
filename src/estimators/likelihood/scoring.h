// Fisher scoring: the deviance as an objective whose local model is its
// expected information.
#ifndef METARIDGE_ESTIMATORS_LIKELIHOOD_SCORING_H
#define METARIDGE_ESTIMATORS_LIKELIHOOD_SCORING_H

#include "estimators/likelihood/likelihood.h"
#include "optim/proximal_newton.h"

namespace metaridge {

// Unless sigma2 is known, the last entry of a point is sigma2 less its floor.
class FisherScoring : public Objective {
 public:
  FisherScoring(Likelihood& likelihood, HessianChoice choice);

  // Evaluates and accepts `start`.
  Iterate start_at(const Matrix& start);
  Iterate evaluate_at(const Matrix& x) final;
  bool accept_point() final;

  double get_residual_variance(const Matrix& x) const;
  // At the point last accepted.
  const FixedEffectsFit& get_fixed_effects() const { return fixed_effects_; }

 protected:
  virtual std::vector<FoldCovariance> get_covariances(
      const Matrix& x) const = 0;
  virtual Matrix collect_gradient(const Deviance& deviance) const = 0;
  virtual void update_fisher_information(const Deviance& deviance) = 0;

  bool has_free_residual_variance() const {
    return !likelihood_.get_residual_range().is_known;
  }
  // The information for the Sigma of one part of the deviance.
  std::shared_ptr<const HessianApproximation> build_information(
      const Deviance& deviance, std::size_t part,
      const TaskSelection& selection) const;
  // Does the local model solve for every entry of Sigma?
  virtual bool is_entrywise() const { return true; }

 private:
  Likelihood& likelihood_;
  bool is_dense_;
  Deviance last_deviance_;
  FixedEffectsFit fixed_effects_;
  Matrix last_point_;
  Matrix expansion_point_;  // where the information was computed
  int information_age_ = 0;
  bool is_information_stale_ = true;
};

}  // namespace metaridge

#endif
