// A Riemannian Newton method with a line search, which follows the minimisers
// of quadratic + smooth terms as those terms approach the true penalty.
#ifndef METARIDGE_OPTIM_RIEMANNIAN_NEWTON_H
#define METARIDGE_OPTIM_RIEMANNIAN_NEWTON_H

#include "optim/problem.h"

namespace metaridge {

// `start` is positive definite, or empty for a multiple of the identity. Every
// iterate is positive definite, so zeros and a singular optimum are approached
// but not met: the method stops at a relative error of 100 * tolerance.
Solution minimise_on_manifold(const Quadratic& quadratic,
                              const Penalty& penalty, const Matrix& start,
                              const SolverOptions& options);

}  // namespace metaridge

#endif
