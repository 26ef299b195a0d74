// Structured estimates of Sigma, for the default method to stack.
#ifndef METARIDGE_ESTIMATORS_STACKING_CANDIDATES_H
#define METARIDGE_ESTIMATORS_STACKING_CANDIDATES_H

#include "model/standardisation.h"
#include "optim/hessian.h"

namespace metaridge {

// The deviance of some tasks, to second order around `covariance`.
struct QuadraticExpansion {
  Matrix covariance;
  Matrix gradient;
  Matrix gram;  // the sum of Z' V^-1 Z
  std::shared_ptr<const HessianApproximation> information;
};

// Four positive semidefinite matrices: diagonal, sparse, low rank and full.
// None depends on the basis within a group, such as the coding of a factor.
Matrices build_candidates(const QuadraticExpansion& expansion,
                          const Standardisation& columns);

}  // namespace metaridge

#endif
