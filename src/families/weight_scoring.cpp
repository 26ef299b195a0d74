#include "families/weight_scoring.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "families/distribution.h"
#include "families/joint_objective.h"

namespace metaridge {
namespace {

// The information has no terms between the weights, the coefficients and the
// dispersion. But the variance of many slopes changes a short task's rows much
// as a rescaling of the coefficients does, so the deviance has a narrow valley.
// BFGS updates from the latest steps supply those terms.
class WeightScoring : public JointObjective, public NonnegativeQpSolver {
 public:
  WeightScoring(MarginalModel& model, const NonnegativeQpSolver& subproblem,
                const FamilyParameters& start, double effect_count)
      : JointObjective(model, start, Variances::free),
        subproblem_(subproblem),
        effect_count_(effect_count) {}

  LocalModel& get_local_model() override { return *this; }

  Proposal propose_step(const Matrix& x, const Matrix& g, double damping,
                        const SubproblemAccuracy& accuracy) override {
    Proposal out = NonnegativeQpSolver::propose_step(x, g, damping, accuracy);
    double& dispersion = out.point(variance_count_ + q_);
    dispersion = has_dispersion() ? std::max(dispersion, kMinDispersion) : 0;
    return out;
  }

  // The tolerance is then one on the deviance.
  OptimalityEstimate assess_optimality(const Matrix& x,
                                       const Matrix& residual) const override {
    OptimalityEstimate out =
        NonnegativeQpSolver::assess_optimality(x, residual);
    out.size = effect_count_;
    out.error = std::sqrt(out.squared_hessian_norm / out.size);
    return out;
  }

 private:
  struct SecantPair {
    Matrix step;
    Matrix gradient_change;
  };

  bool update_local_model(const Iterate& iterate) override {
    // Calibrated with bench/families.R. The gradient's change over a shorter
    // step is mostly the noise of the sites.
    constexpr double kMinSquaredStep = 0.005;
    constexpr std::size_t kMaxPairs = 5;
    if (previous_.point.size() > 0 &&
        compute_squared_norm(iterate.point - previous_.point) >
            kMinSquaredStep) {
      pairs_.push_back({iterate.point - previous_.point,
                        iterate.gradient - previous_.gradient});
      if (pairs_.size() > kMaxPairs) pairs_.pop_front();
    }
    previous_ = iterate;
    if (is_weight_information_stale()) {
      expansion_point_ = last_point_.variances;
      model_.update_information();
    }
    const Index size = iterate.point.size();
    Matrix hessian = Matrix::Zero(size, size);
    hessian.topLeftCorner(variance_count_, variance_count_) =
        subproblem_.get_hessian();
    hessian.block(variance_count_, variance_count_, q_, q_) =
        get_coefficient_information();
    hessian(size - 1, size - 1) = get_dispersion_information();
    for (const SecantPair& pair : pairs_) apply_secant_pair(pair, hessian);
    set_hessian(hessian, pack_point({Vector::Zero(variance_count_),
                                     Vector::Ones(q_), 0}));
    return true;
  }

  bool is_weight_information_stale() const {
    // Calibrated with bench/families.R. It affects the iteration count alone.
    constexpr double kMaxRelativeSquaredDistance = 0.2;
    return expansion_point_.size() == 0 ||
           subproblem_.compute_squared_norm(last_point_.variances -
                                            expansion_point_) >
               kMaxRelativeSquaredDistance *
                   std::max(subproblem_.compute_squared_norm(expansion_point_),
                            1.0);
  }

  // With Powell's damping, which keeps `hessian` positive definite.
  static void apply_secant_pair(const SecantPair& pair, Matrix& hessian) {
    constexpr double kMinCurvatureRatio = 0.05;
    const Matrix image = compute_product(hessian, pair.step);
    const double modelled = compute_inner_product(image, pair.step);
    const double observed =
        compute_inner_product(pair.gradient_change, pair.step);
    const double curvature = std::max(observed, kMinCurvatureRatio * modelled);
    if (!(modelled > 0)) return;
    const double fraction = curvature > observed
                                ? (modelled - curvature) / (modelled - observed)
                                : 1;
    const Matrix change =
        fraction * pair.gradient_change + (1 - fraction) * image;
    multiply_into(hessian, change, change, Transpose::right,
                  {1 / curvature, true, false});
    multiply_into(hessian, image, image, Transpose::right,
                  {-1 / modelled, true, false});
  }

  const NonnegativeQpSolver& subproblem_;
  double effect_count_;
  Iterate previous_;
  Matrix expansion_point_;
  std::deque<SecantPair> pairs_;
};

}  // namespace

MarginalFit minimise_over_weights(MarginalModel& model,
                                  const NonnegativeQpSolver& subproblem,
                                  const FamilyParameters& start,
                                  double effect_count) {
  SolverOptions options = choose_default_options(effect_count);
  options.value_resolution =
      options.tolerance * options.tolerance * effect_count;
  return WeightScoring(model, subproblem, start, effect_count)
      .minimise_from_start(options);
}

}  // namespace metaridge
