#include "estimators/likelihood/variance_components.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "estimators/likelihood/scoring.h"
#include "estimators/likelihood/starts.h"
#include "optim/nonnegative_qp.h"

namespace metaridge {
namespace {

class ComponentScoring : public FisherScoring {
 public:
  ComponentScoring(Likelihood& likelihood,
                   const std::vector<CovarianceBasis>& parts,
                   HessianChoice choice)
      : FisherScoring(likelihood, choice),
        parts_(parts),
        count_(static_cast<Index>(parts[0].bases.size())),
        size_(count_ + (has_free_residual_variance() ? 1 : 0)) {}

  LocalModel& get_local_model() override { return subproblem_; }

 private:
  bool is_entrywise() const override { return false; }

  std::vector<FoldCovariance> get_covariances(const Matrix& x) const override {
    std::vector<FoldCovariance> out;
    out.reserve(parts_.size());
    for (const CovarianceBasis& part : parts_)
      out.push_back({part.selection, part.combine_bases(x.topRows(count_))});
    return out;
  }

  Matrix collect_gradient(const Deviance& deviance) const override {
    Matrix out = Matrix::Zero(size_, 1);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      for (Index c = 0; c < count_; ++c)
        out(c) +=
            compute_inner_product(deviance.gradients[k], parts_[k].bases[c]);
    }
    if (has_free_residual_variance()) out(count_) = deviance.residual_gradient;
    return out;
  }

  void update_fisher_information(const Deviance& deviance) override {
    Matrix out = Matrix::Zero(size_, size_);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const WhitenedSums& sums = deviance.whitened.get_sums(k);
      const Matrices& bases = parts_[k].bases;
      out.topLeftCorner(count_, count_) +=
          build_information(deviance, k, parts_[k].selection)
              ->restrict_to_span(bases);
      if (!has_free_residual_variance()) continue;
      for (Index c = 0; c < count_; ++c)
        out(count_, c) +=
            compute_inner_product(sums.cross_information, bases[c]);
      out(count_, count_) += sums.residual_information;
    }
    subproblem_.set_hessian(
        complete_component_information(std::move(out), count_));
  }

  const std::vector<CovarianceBasis>& parts_;
  Index count_;
  Index size_;
  NonnegativeQpSolver subproblem_;
};

}  // namespace

Matrix complete_component_information(Matrix lower, Index count) {
  // Two components that are this close to collinear count as one.
  constexpr double kCollinearityTolerance = 1e-9;
  mirror_lower(lower);
  if (lower.rows() == count) return lower;
  const Matrix factor = compute_inverse_factor(
      lower.topLeftCorner(count, count), kCollinearityTolerance);
  const double explained =
      compute_product(factor, lower.block(0, count, count, 1)).squaredNorm();
  lower(count, count) =
      std::max(lower(count, count), kSchurComplementMargin * explained);
  return lower;
}

Matrix CovarianceBasis::combine_bases(const Vector& weights) const {
  Matrix covariance = weights[0] * bases[0];
  for (Index c = 1; c < weights.size(); ++c)
    covariance += weights[c] * bases[c];
  return covariance;
}

ComponentsFit optimise_components(Likelihood& likelihood,
                                  const std::vector<CovarianceBasis>& parts,
                                  const ComponentsFit& start,
                                  HessianChoice choice) {
  constexpr double kTolerance = 3e-3;
  constexpr int kMaxIterations = 200;
  const ResidualVarianceRange& range = likelihood.get_residual_range();
  const auto count = static_cast<Index>(parts[0].bases.size());
  Vector x = Vector::Zero(count + (range.is_known ? 0 : 1));
  x.head(start.weights.size()) = start.weights;
  if (!range.is_known) x[count] = start.residual_variance - range.floor;
  // Most of the information is about sigma2 when tasks are tall.
  const TaskStatistics& statistics = likelihood.get_statistics();
  const double tolerance = kTolerance * std::sqrt(statistics.reduced_row_count /
                                                  statistics.row_count);
  ComponentScoring scoring(likelihood, parts, choice);
  const Iterate first = scoring.start_at(x);
  const Solution solution =
      minimise_proximal_newton(scoring, first, {tolerance, kMaxIterations});
  const Iterate& best = solution.iterate;
  return {best.point.topRows(count),
          scoring.get_residual_variance(best.point),
          best.value,
          solution.gap,
          solution.converged,
          scoring.get_fixed_effects(),
          first.value};
}

ComponentsFit fit_components(Likelihood& likelihood, const Matrices& bases,
                             HessianChoice choice) {
  // A smaller difference in deviance is within the tolerance of the fits.
  constexpr double kMinImprovement = 0.1;
  const CovarianceBasis basis = {{}, bases};
  // The start divides `variance` evenly among the bases.
  const auto optimise_from = [&](double variance, double residual_variance) {
    const auto count = static_cast<Index>(bases.size());
    Vector weights(count);
    for (Index c = 0; c < count; ++c) {
      const Index rank = (bases[c].diagonal().array() != 0).count();
      weights[c] = rank == 0 ? 0 : variance / static_cast<double>(count * rank);
    }
    return optimise_components(likelihood, {basis},
                               {weights, residual_variance}, choice);
  };
  ComponentsFit best = optimise_from(likelihood.get_signal_variance(),
                                     likelihood.get_residual_range().start);
  std::vector<VarianceParameters> starts =
      propose_distant_starts(likelihood, best.fixed_effects);
  for (const VarianceParameters& start : starts) {
    ComponentsFit trial =
        optimise_from(start.covariance.trace(), start.residual_variance);
    if (trial.is_converged && trial.deviance < best.deviance - kMinImprovement)
      best = std::move(trial);
  }
  best.distant_starts = std::move(starts);
  return best;
}

Matrices make_intercept_and_slope_bases(const Standardisation& columns) {
  const Vector slopes = 1 - columns.intercept_mask.array();
  return {columns.intercept_mask.asDiagonal(), slopes.asDiagonal()};
}

}  // namespace metaridge
