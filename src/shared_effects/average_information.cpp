#include "shared_effects/average_information.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>
#include <utility>

#include "shared_effects/short_levels.h"

namespace metaridge {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Matrix collect_gradient(const CovarianceStructure& structure,
                        const ScoreMoments& moments) {
  return structure.collect_gradient(moments.expected) -
         structure.collect_gradient(moments.observed);
}

// Errors are relative to the size of all parameters, which includes the
// profiled sigma2. Its squared norm is its degrees of freedom.
class ProfiledSubproblemSolver : public PsdSubproblemSolver {
 public:
  explicit ProfiledSubproblemSolver(const ProfiledDeviance& deviance)
      : PsdSubproblemSolver(ErrorNorm::hessian), deviance_(deviance) {}

  OptimalityEstimate assess_optimality(const Matrix& x,
                                       const Matrix& residual) const override {
    OptimalityEstimate out =
        PsdSubproblemSolver::assess_optimality(x, residual);
    out.size += deviance_.get_degrees_of_freedom();
    // The standardised response has a variance of 1, so a sigma2 near zero is
    // known only to this relative error.
    const double rounding = kSumRounding / deviance_.get_residual_variance();
    out.squared_hessian_norm = std::max(
        out.squared_hessian_norm - rounding * rounding * out.size, 0.0);
    out.error = std::sqrt(out.squared_hessian_norm / out.size);
    return out;
  }

 private:
  const ProfiledDeviance& deviance_;
};

// The average information solves the equations once for each parameter, and has
// an entry for each pair. With more, each block has a Kronecker model instead.
bool has_kronecker_model(const CovarianceStructure& structure) {
  constexpr Index kMaxParametersPerColumn = 4;
  const BlockCoordinates& coordinates = structure.get_coordinates();
  return coordinates.get_count() >
         std::max(kMaxDenseParameters,
                  kMaxParametersPerColumn * coordinates.get_matrix_size());
}

class AverageInformationObjective : public Objective {
 public:
  AverageInformationObjective(ProfiledDeviance& deviance,
                              const CovarianceStructure& structure)
      : deviance_(deviance),
        structure_(structure),
        subproblem_(deviance),
        is_kronecker_(has_kronecker_model(structure)) {}

  Iterate evaluate_at(const Matrix& x) override {
    // The information is kept within this squared distance, so that Anderson's
    // method can correct it. Calibrated with bench/factors.R.
    constexpr double kMaxSquaredDistance = 0.1;
    constexpr int kMaxAge = 12;
    is_stale_ = is_kronecker_ || expansion_point_.size() == 0 ||
                ++age_ > kMaxAge ||
                subproblem_.compute_squared_norm(x - expansion_point_) >
                    kMaxSquaredDistance;
    last_point_ = x;
    const double value = deviance_.compute_value(structure_.expand_point(x),
                                                 VarianceFloor::derivatives);
    if (!std::isfinite(value)) {
      is_stale_ = false;
      return {x, kInfinity, Matrix::Constant(x.rows(), x.cols(), kNaN)};
    }
    if (is_stale_ && !is_kronecker_)
      last_information_ = deviance_.compute_average_information(structure_, x);
    moments_ = deviance_.compute_score_moments();
    return {x, value, collect_gradient(structure_, moments_)};
  }

  bool accept_point() override {
    residual_variance_ = deviance_.get_residual_variance();
    if (!is_stale_) return false;
    expansion_point_ = last_point_;
    age_ = 0;
    const Matrices grams = compute_block_grams();
    if (is_kronecker_) {
      // These sums give it no trace term.
      const auto size = static_cast<double>(last_point_.rows());
      hessian_ = std::make_shared<KroneckerHessian>(
          join_preconditioners(grams, last_point_.rows()), size, size * size);
    } else {
      information_ =
          compute_transposed_sandwich(compute_scoring_map(), last_information_);
      hessian_ =
          std::make_shared<BlockHessian>(structure_.get_coordinates(), grams,
                                         information_ + compute_ridge(grams));
    }
    subproblem_.set_hessian(hessian_);
    return true;
  }

  PsdSubproblemSolver& get_local_model() override { return subproblem_; }
  std::shared_ptr<const HessianApproximation> get_hessian() const {
    return hessian_;
  }
  const Matrix& get_information() const { return information_; }
  double get_residual_variance() const { return residual_variance_; }

 private:
  // Far from the optimum, the average information is off by the ratios of the
  // observed to the expected score moments, along their common eigenvectors.
  // This map of the coordinates divides it by them. That gives Fisher scoring
  // in a balanced design, and changes nothing at an interior optimum.
  Matrix compute_scoring_map() const {
    constexpr double kMinRatio = 1e-6;
    const Matrix expected = structure_.collect_gradient(moments_.expected);
    const Matrix observed = structure_.collect_gradient(moments_.observed);
    Matrix axes = Matrix::Identity(expected.rows(), expected.cols());
    Matrix inverse_axes = axes;
    Vector ratios = Vector::Ones(expected.rows());
    Index offset = 0;
    for (const VarianceBlock& block : structure_.get_blocks()) {
      const Index k = block.size;
      const Matrix moments = expected.block(offset, offset, k, k);
      Matrix whitener = moments;
      if (get_kernels().invert_cholesky(whitener)) {
        const Eigendecomposition parts = compute_eigendecomposition(
            compute_sandwich(whitener, observed.block(offset, offset, k, k)));
        const Matrix inverse =
            compute_product(parts.vectors, whitener, Transpose::left);
        inverse_axes.block(offset, offset, k, k) = inverse;
        axes.block(offset, offset, k, k) =
            compute_product(moments, inverse, Transpose::right);
        ratios.segment(offset, k) = parts.values.cwiseMax(kMinRatio);
      }
      offset += k;
    }
    const Matrix weights =
        Matrix::NullaryExpr(axes.rows(), axes.cols(), [&](Index i, Index j) {
          return std::sqrt(2 / (ratios[i] + ratios[j]));
        });
    return structure_.get_coordinates().tabulate_map(
        [&](const BasisBlock& block) {
          return compute_transposed_sandwich(
              block.extract_from(inverse_axes),
              compute_transposed_sandwich(block.extract_from(axes), block.value)
                  .cwiseProduct(block.extract_from(weights)));
        });
  }

  // For each block, S such that x -> S x S is its expected information if all
  // levels are alike and independent.
  Matrices compute_block_grams() const {
    // Of a level's own precision, for columns that other effects explain.
    constexpr double kMinPrecisionFraction = 1e-4;
    const Matrices covariances = structure_.expand_point(last_point_);
    Matrices grams;
    for (const auto& [s, first, size, profile] : structure_.get_blocks()) {
      const auto level_count =
          static_cast<double>(deviance_.get_tree().stages[s].level_count);
      const Index width = profile.size() > 0 ? profile.size() : size;
      Matrix gram = moments_.expected[s].block(first, first, width, width);
      gram.diagonal().array() +=
          kMinPrecisionFraction * level_count /
          (covariances[s].diagonal().segment(first, width).array().max(0) +
           deviance_.get_sampling_variance(s));
      if (profile.size() > 0) {
        gram = Matrix::Constant(
            1, 1, scale_symmetric(gram, profile.cwiseSqrt()).norm());
      }
      grams.push_back(gram / std::sqrt(level_count));
    }
    return grams;
  }

  // The average information has no curvature where no level has an effect. So a
  // factor with few levels for its columns gets a part of the expected one.
  Matrix compute_ridge(const Matrices& grams) const {
    constexpr double kWeight = 0.1;
    return structure_.get_coordinates().tabulate_map(
        [&](const BasisBlock& basis) -> Matrix {
          const VarianceBlock& block = structure_.get_blocks()[basis.index];
          if (block.size == 1 ||
              deviance_.get_tree().stages[block.stage].level_count >
                  block.size + 1)
            return Matrix::Zero(block.size, block.size);
          return kWeight * compute_sandwich(grams[basis.index], basis.value);
        });
  }

  ProfiledDeviance& deviance_;
  const CovarianceStructure& structure_;
  ProfiledSubproblemSolver subproblem_;
  bool is_kronecker_;
  ScoreMoments moments_;
  Matrix last_point_;
  Matrix last_information_;
  Matrix expansion_point_;  // where `information_` was computed
  Matrix information_;
  std::shared_ptr<const HessianApproximation> hessian_;
  double residual_variance_ = 1;  // at the point last accepted
  int age_ = 0;
  bool is_stale_ = true;
};

}  // namespace

VarianceFit optimise_variances(ProfiledDeviance& deviance,
                               const CovarianceStructure& structure,
                               const Matrix& start,
                               const SolverOptions& options) {
  AverageInformationObjective objective(deviance, structure);
  Iterate first = objective.evaluate_at(start);
  if (!objective.accept_point())
    throw std::overflow_error("the mixed-model equations");
  DivergenceGuard guard(objective, deviance, structure);
  ExactSurrogate surrogate(guard, start.rows());
  try {
    Solution solution = minimise_with_lbfgs_fallback(
        guard, objective.get_local_model(), std::move(first), options,
        has_kronecker_model(structure) ? &surrogate : nullptr);
    const double residual_variance = objective.get_residual_variance();
    const bool has_diverged = !solution.converged &&
                              !deviance.has_known_residual_variance() &&
                              residual_variance < kVanishingResidualVariance;
    return {std::move(solution), objective.get_information(), residual_variance,
            has_diverged};
  } catch (DivergenceGuard::Divergence& divergence) {
    return {std::move(divergence.solution), objective.get_information(),
            objective.get_residual_variance(), true};
  }
}

std::shared_ptr<const HessianApproximation> build_scoring_hessian(
    ProfiledDeviance& deviance, const CovarianceStructure& structure,
    const Matrix& point) {
  AverageInformationObjective objective(deviance, structure);
  objective.evaluate_at(point);
  if (!objective.accept_point())
    throw std::overflow_error("the mixed-model equations");
  return objective.get_hessian();
}

Vector compute_variance_gradient(ProfiledDeviance& deviance,
                                 const CovarianceStructure& structure,
                                 const Matrix& point) {
  const BlockCoordinates& coordinates = structure.get_coordinates();
  if (!std::isfinite(deviance.compute_value(structure.expand_point(point),
                                            VarianceFloor::derivatives)))
    return Vector::Constant(coordinates.get_count(), kNaN);
  return coordinates.pack_matrix(
      collect_gradient(structure, deviance.compute_score_moments()));
}

}  // namespace metaridge
