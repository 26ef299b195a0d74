// The deviance of a Gaussian model with several factors, with the fixed effects
// and sigma2 profiled out. With V = I + W Sigma W' and P its projection that
// removes the fixed effects, it is log det C + df log(y'Py) + a constant.
#ifndef METARIDGE_SHARED_EFFECTS_PROFILED_DEVIANCE_H
#define METARIDGE_SHARED_EFFECTS_PROFILED_DEVIANCE_H

#include <optional>
#include <vector>

#include "shared_effects/covariance_structure.h"
#include "shared_effects/supernodal_cholesky.h"

namespace metaridge {

// Derivatives need an invertible Lambda, and lose the digits by which it is
// small. `derivatives` adds a variance that leaves them nine digits, and
// `negligible` one that changes no digit of the deviance.
enum class VarianceFloor { derivatives, negligible };

// For each stage, two sums over its levels. The gradient in its covariance is
// their difference.
struct ScoreMoments {
  Matrices expected;  // Z'PZ, or Z'V^-1 Z for ML
  Matrices observed;  // Z'Py y'PZ / sigma2
};

class ProfiledDeviance {
 public:
  // REML has `FixedEffects::estimated`. A `residual_variance` is held fixed.
  ProfiledDeviance(const EliminationTree& tree,
                   const NormalEquations& equations, FixedEffects fixed_effects,
                   std::optional<double> residual_variance);

  void hold_residual_variance(double variance) { known_variance_ = variance; }

  // `covariances` has a matrix for each stage, divided by sigma2. The result is
  // infinite if the equations cannot be factorised. Everything below refers to
  // the last call.
  double compute_value(const Matrices& covariances, VarianceFloor floor);
  // y'P V_a P V_b P y / sigma2, for the coordinates of `structure`, less what
  // sigma2 explains. `point` is the one that gave the covariances.
  Matrix compute_average_information(const CovarianceStructure& structure,
                                     const Matrix& point) const;
  // What the floor of sigma2 adds to the deviance.
  double get_floor_term() const;
  // What the REML criterion adds to the deviance at the same variances.
  double get_restriction_term() const;
  // Overwrites the factorisation, so it comes last.
  ScoreMoments compute_score_moments();

  const EliminationTree& get_tree() const { return tree_; }
  const NormalEquations& get_equations() const { return equations_; }
  const SupernodalCholesky& get_cholesky() const { return cholesky_; }
  const CovarianceFactor& get_covariance_factor(std::size_t stage) const {
    return factors_[stage];
  }
  const Effects& get_effects() const { return effects_; }
  const Matrices& get_observed_moments() const { return observed_; }
  double get_residual_variance() const { return residual_variance_; }
  bool has_known_residual_variance() const {
    return known_variance_.has_value();
  }
  double get_degrees_of_freedom() const { return degrees_of_freedom_; }
  // The sampling variance of a level's effects, over sigma2, if its rows had no
  // other effect.
  double get_sampling_variance(std::size_t stage) const {
    return static_cast<double>(tree_.stages[stage].level_count) /
           equations_.row_count;
  }
  // Of `compute_value` and `compute_score_moments`.
  double estimate_flops() const;

 private:
  const EliminationTree& tree_;
  const NormalEquations& equations_;
  FixedEffects fixed_effects_;
  std::optional<double> known_variance_;
  double degrees_of_freedom_;
  SupernodalCholesky cholesky_;
  std::vector<CovarianceFactor> factors_;
  Effects effects_;
  Matrices observed_;
  double residual_variance_ = 0;
};

}  // namespace metaridge

#endif
