// L-BFGS on F, for a convex, piecewise quadratic function of F F' whose Hessian
// is entrywise. A step costs a few products of a p x p matrix with F.
#ifndef METARIDGE_OPTIM_FACTOR_DESCENT_H
#define METARIDGE_OPTIM_FACTOR_DESCENT_H

#include <functional>

#include "linalg/eigensolver.h"

namespace metaridge {

class FactorObjective {
 public:
  virtual ~FactorObjective() = default;
  // Reads the lower triangle of F F'.
  virtual double evaluate_at(Matrix product) = 0;
  // These two are in F F', at the point last evaluated.
  virtual const Matrix& get_gradient() const = 0;
  virtual Matrix compute_entry_curvatures() const = 0;
};

// Improves `factor`, until the estimated error of F F' or of the gradient is
// below `get_allowed_error()`, or has fallen so far that the rank should be
// checked. `axes` are orthonormal, and the gradient is near
// axes diag(axis_gradients) axes'. The result is the point last evaluated.
void minimise_over_factor(FactorObjective& objective, const Matrix& axes,
                          const Vector& axis_gradients,
                          const std::function<double()>& get_allowed_error,
                          Matrix& factor);

}  // namespace metaridge

#endif
