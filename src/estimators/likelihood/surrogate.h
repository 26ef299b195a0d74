// The deviance as a function of a factor of Sigma, at a fraction of its cost.
// The fixed effects are parameters, and REML's log det(X' V^-1 X), which is a
// small and slowly changing part, becomes -m log det(I + F' K F). That is its
// form if all tasks have one design and, unlike a tangent, it leaves the sum
// bounded below.
#ifndef METARIDGE_ESTIMATORS_LIKELIHOOD_SURROGATE_H
#define METARIDGE_ESTIMATORS_LIKELIHOOD_SURROGATE_H

#include "estimators/likelihood/scoring.h"
#include "optim/lbfgs.h"

namespace metaridge {

// Points are those of `scoring`: unless sigma2 is known, the squares of the
// last row of F sum to sigma2 less its floor.
class DevianceSurrogate : public FactorSurrogate {
 public:
  DevianceSurrogate(const Likelihood& likelihood, const FisherScoring& scoring)
      : likelihood_(likelihood), scoring_(scoring) {}

  Vector expand_at(const Matrix& factor) override;
  Iterate evaluate_at(const Matrix& point) override;
  Vector precondition_profiled(const Vector& gradient) const override;
  bool is_diverging(const Iterate& iterate) const override;

 private:
  double compute_residual_variance(const ConstView& factor) const;

  const Likelihood& likelihood_;
  const FisherScoring& scoring_;
  Index size_ = 0;           // the rows of F
  Matrix restriction_;       // K; empty for ML
  double multiplicity_ = 0;  // m
};

}  // namespace metaridge

#endif
