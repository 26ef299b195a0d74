// What the optimisation of the variances needs if the first factor's levels
// have fewer rows than correlated effects.
#ifndef METARIDGE_SHARED_EFFECTS_SHORT_LEVELS_H
#define METARIDGE_SHARED_EFFECTS_SHORT_LEVELS_H

#include <utility>
#include <vector>

#include "optim/lbfgs.h"
#include "shared_effects/profiled_deviance.h"

namespace metaridge {

// As a fraction of the response's variance.
constexpr double kVanishingResidualVariance = 1e-5;

// The objective itself, so that the steps on a factor adapt its rank.
class ExactSurrogate : public FactorSurrogate {
 public:
  ExactSurrogate(Objective& objective, Index size)
      : objective_(objective), size_(size) {}

  Vector expand_at(const Matrix& /*factor*/) override { return {}; }
  Iterate evaluate_at(const Matrix& point) override {
    const ConstView factor(point.data(), size_, point.size() / size_);
    const Iterate exact = objective_.evaluate_at(
        compute_symmetric_product(factor, factor, Transpose::right));
    return {point, exact.value,
            (2 * compute_product(exact.gradient, factor)).reshaped()};
  }
  Vector precondition_profiled(const Vector& gradient) const override {
    return gradient;
  }
  bool is_diverging(const Iterate& /*iterate*/) const override { return false; }

 private:
  Objective& objective_;
  Index size_;
};

// A singular covariance can fit some contrasts of the rows exactly, and the
// deviance then falls without bound, by their number for each unit of log
// sigma2. This passes on the calls of an objective, and ends any of the
// solvers' loops at that point by throwing `Divergence`.
class DivergenceGuard : public Objective {
 public:
  struct Divergence {
    Solution solution;
  };

  DivergenceGuard(Objective& objective, const ProfiledDeviance& deviance,
                  const CovarianceStructure& structure)
      : objective_(objective), deviance_(deviance) {
    if (deviance.has_known_residual_variance()) return;
    for (const VarianceBlock& block : structure.get_blocks()) {
      const double rows_per_level =
          1 / deviance.get_sampling_variance(block.stage);
      const auto size = static_cast<double>(block.size);
      if (block.stage == 0 && size > rows_per_level)
        max_contrast_count_ += size * rows_per_level;
    }
  }

  Iterate evaluate_at(const Matrix& x) override {
    constexpr double kMinContrastCount = 0.5;
    // Towards an optimum at sigma2 = 0, the count is sigma2 tr(V^-1), and the
    // eigenvalues of V stay above this.
    constexpr double kMinRowVariance = 0.01;
    Iterate out = objective_.evaluate_at(x);
    if (max_contrast_count_ == 0 || !(out.value < lowest_value_)) return out;
    lowest_value_ = out.value;
    trace_.push_back({out.value, kInfinity});
    if (deviance_.get_residual_variance() > kVanishingResidualVariance)
      return out;
    const double contrast_count =
        deviance_.get_floor_term() - compute_inner_product(out.gradient, x);
    if (contrast_count >= max_contrast_count_) {
      // No choice of the covariance fits so many: the data have little noise.
      max_contrast_count_ = 0;
    } else if (contrast_count >
               kMinContrastCount + deviance_.get_residual_variance() *
                                       deviance_.get_degrees_of_freedom() /
                                       kMinRowVariance) {
      throw Divergence{
          {std::move(out), lowest_value_, kInfinity, false, std::move(trace_)}};
    }
    return out;
  }
  bool accept_point() override { return objective_.accept_point(); }
  LocalModel& get_local_model() override {
    return objective_.get_local_model();
  }

 private:
  Objective& objective_;
  const ProfiledDeviance& deviance_;
  double max_contrast_count_ = 0;  // zero turns the guard off
  double lowest_value_ = kInfinity;
  std::vector<TraceRow> trace_;
};

}  // namespace metaridge

#endif
