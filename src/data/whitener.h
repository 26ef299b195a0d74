// Whitening: rows times V^(-1/2), where V = Z Sigma Z' + sigma2 I.
#ifndef METARIDGE_DATA_WHITENER_H
#define METARIDGE_DATA_WHITENER_H

#include "linalg/dense.h"

namespace metaridge {

class Whitener {
 public:
  // Sigma = Lambda Lambda', for the p x k `covariance_factor` Lambda.
  explicit Whitener(const Matrix& covariance_factor)
      : factor_(covariance_factor),
        is_diagonal_(is_diagonal(factor_)),
        is_triangular_(factor_.rows() == factor_.cols() &&
                       factor_.isLowerTriangular(0)) {}

  // Z Lambda, for the leading columns Z of `rows`.
  View multiply_by_covariance_factor(const ConstView& rows,
                                     Workspace& workspace) const;
  // W with W V W' = I, from one task's Z Lambda. W is lower triangular if
  // `residual_variance` > 0, and otherwise the limit: a pseudo-inverse.
  ConstView compute_inverse_factor(const ConstView& z_lambda,
                                   double residual_variance);

 private:
  const Matrix& factor_;
  bool is_diagonal_;
  bool is_triangular_;
  Workspace workspace_;
};

}  // namespace metaridge

#endif
