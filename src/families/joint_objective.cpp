#include "families/joint_objective.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace metaridge {

Matrix JointObjective::pack_point(const FamilyParameters& parts) const {
  Vector out(variance_count_ + q_ + 1);
  std::copy_n(parts.variances.data(), variance_count_, out.data());
  out.segment(variance_count_, q_) = parts.coefficients;
  out[variance_count_ + q_] = parts.dispersion;
  return out;
}

FamilyParameters JointObjective::unpack_point(const Matrix& x) const {
  FamilyParameters out = {start_.variances,
                          x.col(0).segment(variance_count_, q_),
                          x(variance_count_ + q_)};
  std::copy_n(x.data(), variance_count_, out.variances.data());
  return out;
}

Matrix JointObjective::get_coefficient_information() const {
  Matrix out = last_.coefficient_information;
  out.diagonal().array() += 2 * kCoefficientRidge;
  return out;
}

double JointObjective::get_dispersion_information() const {
  return has_dispersion() ? std::max(last_.dispersion_information, kEpsilon)
                          : 1;
}

Iterate JointObjective::evaluate_at(const Matrix& x) {
  last_point_ = unpack_point(x);
  last_ = model_.compute_deviance(last_point_);
  if (!std::isfinite(last_.value))
    return {x, kInfinity, Matrix::Constant(x.rows(), 1, kInfinity)};
  FamilyParameters gradient = last_.gradient;
  gradient.coefficients += 2 * kCoefficientRidge * last_point_.coefficients;
  last_iterate_ = {
      x,
      last_.value + kCoefficientRidge * last_point_.coefficients.squaredNorm(),
      pack_point(gradient)};
  if (!last_iterate_.gradient.allFinite()) last_iterate_.value = kInfinity;
  return last_iterate_;
}

bool JointObjective::accept_point() {
  accepted_ = last_;
  return update_local_model(last_iterate_);
}

MarginalFit JointObjective::minimise_from_start(const SolverOptions& options) {
  Iterate first = evaluate_at(pack_point(start_));
  if (!std::isfinite(first.value)) {
    if (variance_count_ > 0)
      throw std::overflow_error("the deviance at the starting values");
    return {start_, {kInfinity}, {kInfinity, false}};
  }
  accept_point();
  Solution solution =
      minimise_proximal_newton(*this, std::move(first), options);
  return {unpack_point(solution.iterate.point),
          accepted_,
          {solution.gap, solution.converged, std::move(solution.trace)}};
}

}  // namespace metaridge
