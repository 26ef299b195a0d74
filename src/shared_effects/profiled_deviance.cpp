#include "shared_effects/profiled_deviance.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace metaridge {
namespace {

constexpr double kLogTwoPi = 1.8378770664093453;
// Of the standardised response. It keeps the deviance bounded when there is
// no noise, and is above the rounding error of y'Py.
constexpr double kMinResidualVariance = 1e-13;

}  // namespace

ProfiledDeviance::ProfiledDeviance(const EliminationTree& tree,
                                   const NormalEquations& equations,
                                   FixedEffects fixed_effects,
                                   std::optional<double> residual_variance)
    : tree_(tree),
      equations_(equations),
      fixed_effects_(fixed_effects),
      known_variance_(residual_variance),
      degrees_of_freedom_(equations.row_count -
                          (fixed_effects == FixedEffects::estimated
                               ? static_cast<double>(tree.fixed_count)
                               : 0)),
      cholesky_(tree) {}

double ProfiledDeviance::compute_value(const Matrices& covariances,
                                       VarianceFloor floor) {
  // As fractions of the sampling variance.
  constexpr double kDerivativeFloor = 1e-7;
  constexpr double kNegligibleFloor = 1e-24;
  const double fraction =
      floor == VarianceFloor::derivatives ? kDerivativeFloor : kNegligibleFloor;
  factors_.clear();
  Matrices lambdas;
  for (std::size_t s = 0; s < tree_.stages.size(); ++s) {
    const Index p = tree_.stages[s].width;
    factors_.push_back(
        tree_.stages[s].is_fixed
            ? CovarianceFactor{Matrix::Identity(p, p), Matrix::Identity(p, p)}
            : factorise_covariance(covariances[s],
                                   fraction * get_sampling_variance(s)));
    lambdas.push_back(factors_.back().lambda);
  }
  if (!cholesky_.factorise_equations(equations_, std::move(lambdas)))
    return kInfinity;
  auto [effects, residual_squares] = cholesky_.solve_response(equations_);
  const double squares =
      residual_squares + kMinResidualVariance * equations_.row_count;
  residual_variance_ = known_variance_.value_or(squares / degrees_of_freedom_);
  effects_ = std::move(effects);
  observed_.clear();
  for (std::size_t s = 0; s < tree_.stages.size(); ++s) {
    const ConstView u = tree_.stages[s].view_levels(
        ConstView(effects_.spherical), 0, tree_.column_count);
    observed_.push_back(compute_transposed_sandwich(
                            factors_[s].inverse,
                            compute_symmetric_product(u, u, Transpose::right)) /
                        residual_variance_);
  }
  return cholesky_.get_log_determinant(fixed_effects_) +
         squares / residual_variance_ +
         degrees_of_freedom_ * (kLogTwoPi + std::log(residual_variance_));
}

double ProfiledDeviance::get_floor_term() const {
  return kMinResidualVariance * equations_.row_count / residual_variance_;
}

double ProfiledDeviance::get_restriction_term() const {
  return cholesky_.get_log_determinant(FixedEffects::estimated) -
         cholesky_.get_log_determinant(FixedEffects::known) -
         static_cast<double>(tree_.fixed_count) *
             (kLogTwoPi + std::log(residual_variance_));
}

// V_a P y is W Lambda t, for t = Lambda^-1 Sigma_a Lambda^-T u, and
// Lambda' W'PW Lambda is I - C^-1. So no row is read. That difference
// cancels where Lambda is small, and along the principal directions its
// rounding error stays there.
Matrix ProfiledDeviance::compute_average_information(
    const CovarianceStructure& structure, const Matrix& point) const {
  const BlockCoordinates& coordinates = structure.get_coordinates();
  const PrincipalDirections principal =
      structure.list_principal_directions(point);
  const Index n = tree_.column_count;
  Matrices scores;  // Z'Py
  for (std::size_t s = 0; s < tree_.stages.size(); ++s) {
    scores.push_back(compute_product(
        Matrix(factors_[s].inverse.transpose()),
        tree_.stages[s].view_levels(ConstView(effects_.spherical), 0, n)));
  }
  const auto fill_direction = [&](Index k, const View& direction) {
    const VarianceBlock& block = structure.get_blocks()[principal.blocks[k]];
    const Matrix change = block.expand_value(principal.changes[k]);
    const std::size_t s = block.stage;
    multiply_into(
        tree_.stages[s].view_levels(direction, 0, n),
        compute_product(
            factors_[s].inverse.middleCols(block.first, change.rows()), change),
        scores[s].middleRows(block.first, change.rows()));
  };
  Matrix information =
      compute_sandwich(principal.directions,
                       cholesky_.compute_reduction(coordinates.get_count(),
                                                   fill_direction)) /
      residual_variance_;
  if (!known_variance_) {
    const Vector cross =
        coordinates.pack_matrix(structure.collect_gradient(observed_));
    information -=
        compute_product(cross, cross, Transpose::right) / degrees_of_freedom_;
  }
  return information;
}

// Z'PZ is Lambda^-T (I - cov(u)) Lambda^-1.
ScoreMoments ProfiledDeviance::compute_score_moments() {
  cholesky_.invert_equations(fixed_effects_);
  Matrices expected = cholesky_.sum_reductions();
  for (std::size_t s = 0; s < expected.size(); ++s)
    expected[s] = compute_transposed_sandwich(factors_[s].inverse, expected[s]);
  return {std::move(expected), observed_};
}

double ProfiledDeviance::estimate_flops() const {
  double flops = 0;
  for (const EliminationStage& stage : tree_.stages) flops += 3 * stage.flops;
  return flops;
}

}  // namespace metaridge
