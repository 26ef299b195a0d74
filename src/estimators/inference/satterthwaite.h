// Satterthwaite's degrees of freedom from the observed Hessian of the deviance.
#ifndef METARIDGE_ESTIMATORS_INFERENCE_SATTERTHWAITE_H
#define METARIDGE_ESTIMATORS_INFERENCE_SATTERTHWAITE_H

#include <vector>

#include "estimators/likelihood/likelihood.h"
#include "passes/deviance_hessian.h"

namespace metaridge {

// Coordinates on the covariances of Sigma's rank and block structure. They are
// the entries of its Cholesky factor in its own eigenbasis, without the columns
// whose eigenvalue is zero, on which Sigma does not depend to first order.
struct CovarianceCoordinates {
  CovarianceCoordinates(const Matrix& covariance,
                        const std::vector<int>& term_sizes);

  Matrix eigenvectors;
  Vector eigenvalues;  // descending within each term
  std::vector<CovarianceEntry> entries;
};

// `contrasts` is q x k, with columns of unit length in the coordinates of
// `mean`. `residual_sum_of_squares` is r' V^-1 r.
Vector compute_satterthwaite_df(const WhitenedTasks& tasks,
                                const WhitenedMean& mean,
                                double residual_sum_of_squares,
                                const CovarianceCoordinates& coordinates,
                                Criterion criterion,
                                bool has_known_residual_variance,
                                const Matrix& contrasts);

}  // namespace metaridge

#endif
