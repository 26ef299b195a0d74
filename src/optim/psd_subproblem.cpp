#include "optim/psd_subproblem.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {

void PsdSubproblemSolver::set_hessian(
    std::shared_ptr<const HessianApproximation> hessian) {
  warm_start_.solve_shifted = nullptr;
  problem_.hessian = std::move(hessian);
  const Vector inverse =
      problem_.hessian->get_preconditioner().values.cwiseInverse();
  problem_.entry_metric = compute_product(inverse, inverse, Transpose::right);
}

Proposal PsdSubproblemSolver::propose_step(const Matrix& x, const Matrix& g,
                                           double damping,
                                           const SubproblemAccuracy& accuracy) {
  const PreconditioningBasis& preconditioner =
      problem_.hessian->get_preconditioner();
  const Matrix start = preconditioner.transform_point(x);
  const Matrix slope = preconditioner.transform_gradient(g) / damping;
  const Matrix linear = problem_.hessian->apply_to(start) - slope;
  problem_.min_norm = compute_min_norm(linear, slope, damping);
  if (!problem_.penalty.is_active()) {
    // One Cholesky factorisation tells if the cone is inactive.
    Matrix point = start - problem_.hessian->solve_system(slope);
    if (!problem_.hessian->is_singular() && is_positive_definite(point)) {
      warm_start_.cone_multiplier.resize(0, 0);
      return {preconditioner.inverse_transform_point(point),
              Matrix::Zero(x.rows(), x.rows())};
    }
    Matrix multiplier;
    if (problem_.hessian->minimise_on_cone(linear, point, multiplier)) {
      return {preconditioner.inverse_transform_point(point),
              -damping * preconditioner.inverse_transform_gradient(multiplier)};
    }
  }
  return Admm(problem_, warm_start_, x, start, linear, damping)
      .run_iterations(accuracy);
}

OptimalityEstimate PsdSubproblemSolver::assess_optimality(
    const Matrix& x, const Matrix& residual) const {
  const PreconditioningBasis& preconditioner =
      problem_.hessian->get_preconditioner();
  const Matrix point = preconditioner.transform_point(x);
  const Matrix slope = preconditioner.transform_gradient(residual);
  const Matrix correction = problem_.hessian->solve_system(slope);
  const double squared_hessian_norm =
      std::max(compute_inner_product(slope, correction), 0.0);
  const double size =
      std::max(compute_inner_product(point, problem_.hessian->apply_to(point)),
               problem_.min_norm * problem_.min_norm);
  return {preconditioner.inverse_transform_point(correction),
          squared_hessian_norm, size,
          std::max(problem_.compute_relative_error(correction, point),
                   std::sqrt(squared_hessian_norm / size))};
}

double PsdSubproblemSolver::compute_squared_norm(const Matrix& step) const {
  const Matrix inside =
      problem_.hessian->get_preconditioner().transform_point(step);
  return compute_inner_product(inside, problem_.hessian->apply_to(inside));
}

}  // namespace metaridge
