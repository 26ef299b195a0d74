#include "estimators/stacking/stacker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "estimators/stacking/candidates.h"
#include "estimators/task_operator.h"

namespace metaridge {
namespace {

// Bases 0 to K - 1 are estimated without their fold. Basis K has all tasks.
class CovarianceStacker {
 public:
  CovarianceStacker(ReducedTasks& tasks, Likelihood& likelihood,
                    const Standardisation& columns,
                    const EstimatorOptions& options)
      : tasks_(tasks),
        likelihood_(likelihood),
        columns_(columns),
        options_(options),
        p_(tasks.get_statistics().random_count),
        is_dense_(
            should_form_hessian(tasks.get_statistics(), p_, options.hessian)) {
    for (int k = 0; k <= options.fold_count; ++k)
      bases_.push_back({{k < options.fold_count ? k : -1},
                        make_intercept_and_slope_bases(columns)});
  }

  StackedFit fit_weights(const DiagonalFit& start) {
    // A round is followed by another if it gained this much deviance for each
    // task and column. Calibrated with bench/default.R.
    constexpr double kMinRoundGain = 0.02;
    // With more columns, further rounds double the time to gain 1% of risk at
    // most.
    constexpr Index kMaxColumnsForMoreRounds = 64;
    const int max_rounds = p_ <= kMaxColumnsForMoreRounds ? 5 : 2;
    add_first_candidates(start.parameters);
    const Vector diagonal_weights =
        Vector::Unit(kFirstDiagonal + kCandidatesPerRound, kFirstDiagonal);
    const ComponentsFit diagonal = {diagonal_weights,
                                    start.parameters.residual_variance, 0,
                                    start.gap, start.is_converged};
    ComponentsFit fit = diagonal;
    if (!is_diagonal(columns_.term_mask)) {
      const double null_gain = compute_null_deviance_gain(p_);
      fit = optimise_weights(fit);
      const double diagonal_deviance = fit.start_deviance;
      double min_gain = null_gain;
      // With many columns a round is costly, and the weights can gain merely by
      // moving to the common variance. That gain does not count.
      if (p_ > kMaxColumnsForMoreRounds)
        min_gain += std::max(diagonal_deviance - start.common.deviance, 0.0);
      for (int round = 1;
           round < max_rounds && fit.start_deviance - fit.deviance > min_gain;
           ++round) {
        report_progress(static_cast<double>(round + 1) / (round + 3));
        add_refined_candidates(fit);
        fit = optimise_weights(fit);
        min_gain += kMinRoundGain * tasks_.get_statistics().task_count *
                    static_cast<double>(p_);
      }
      // The square was calibrated with bench/structures.R.
      const double gain = diagonal_deviance - fit.deviance;
      fit = gain > null_gain
                ? shrink_weights(fit, diagonal, std::pow(null_gain / gain, 2),
                                 gain)
                : diagonal;
    }
    return {{bases_.back().combine_bases(fit.weights), fit.residual_variance},
            combine_fold_bases(fit.weights),
            compute_variance_proportions(bases_.back().bases, fit.weights,
                                         columns_),
            {fit.gap, fit.is_converged, {}}};
  }

 private:
  std::vector<FoldCovariance> combine_fold_bases(const Vector& weights) const {
    std::vector<FoldCovariance> folds;
    folds.reserve(options_.fold_count);
    for (int k = 0; k < options_.fold_count; ++k)
      folds.push_back({{k}, bases_[k].combine_bases(weights)});
    return folds;
  }

  // Moves `fit` back towards the diagonal by `fraction`. Of its `gain`, that
  // costs fraction^2 gain where the deviance is quadratic. It costs far more
  // where Sigma is nearly singular, and the fraction is then reduced.
  ComponentsFit shrink_weights(const ComponentsFit& fit,
                               const ComponentsFit& diagonal, double fraction,
                               double gain) {
    constexpr int kMaxHalvings = 10;
    constexpr double kNegligibleDeviance = 0.5;
    const double max_deviance =
        fit.deviance + fraction * fraction * gain + kNegligibleDeviance;
    ComponentsFit out = fit;
    for (int i = 0; i < kMaxHalvings; ++i, fraction /= 2) {
      out.weights = (1 - fraction) * fit.weights;
      out.weights[kFirstDiagonal] += fraction;
      out.residual_variance = (1 - fraction) * fit.residual_variance +
                              fraction * diagonal.residual_variance;
      if (likelihood_
              .compute_deviance(combine_fold_bases(out.weights),
                                out.residual_variance, Derivatives::none)
              .value <= max_deviance)
        break;
    }
    return out;
  }

  TaskSelection select_training_tasks(int k) const {
    return {bases_[k].selection.fold, true};
  }

  // The `whitened` training tasks are centred on their own mean. Residuals from
  // the mean of all tasks sum to zero, so they would reveal the held-out tasks.
  void add_candidates(int k, const TaskSet& whitened, const Matrix& covariance,
                      const Matrix& gram) {
    const QuadraticExpansion expansion = {
        covariance, likelihood_.compute_gradient(whitened, gram, means_[k]),
        gram, build_unpenalised_hessian(whitened, gram, is_dense_)};
    for (Matrix& candidate : build_candidates(expansion, columns_))
      bases_[k].bases.push_back(std::move(candidate));
  }

  // All tasks are whitened alike, so a training set is the total less a fold.
  void add_first_candidates(const VarianceParameters& start) {
    std::vector<FoldCovariance> parts;
    parts.reserve(options_.fold_count);
    for (int k = 0; k < options_.fold_count; ++k)
      parts.push_back({{k}, start.covariance});
    const Deviance deviance = likelihood_.compute_deviance(
        parts, start.residual_variance, Derivatives::none);
    means_ = fit_training_means(deviance.whitened, options_.fold_count,
                                columns_.fixed_basis);
    means_.push_back(deviance.fixed_effects);
    for (int k = 0; k <= options_.fold_count; ++k) {
      Matrix gram = Matrix::Zero(p_, p_);
      for (int other = 0; other < options_.fold_count; ++other) {
        if (other != k) gram += deviance.whitened.get_random_gram(other);
      }
      add_candidates(k,
                     deviance.whitened.select_tasks(select_training_tasks(k)),
                     start.covariance, gram);
    }
  }

  // Whitened by their own stacked estimate, the tasks give more precise
  // candidates. Repeated, the full candidate converges to the maximum of the
  // likelihood.
  void add_refined_candidates(const ComponentsFit& fit) {
    for (int k = 0; k <= options_.fold_count; ++k) {
      const Matrix covariance = bases_[k].combine_bases(fit.weights);
      const WhitenedTasks whitened = tasks_.whiten_rows(
          {{select_training_tasks(k), covariance}}, fit.residual_variance);
      add_candidates(k, whitened, covariance, whitened.get_random_gram());
    }
  }

  ComponentsFit optimise_weights(const ComponentsFit& start) {
    CovarianceBasis all = std::move(bases_.back());
    bases_.pop_back();
    ComponentsFit fit =
        optimise_components(likelihood_, bases_, start, options_.hessian);
    bases_.push_back(std::move(all));
    return fit;
  }

  ReducedTasks& tasks_;
  Likelihood& likelihood_;
  const Standardisation& columns_;
  const EstimatorOptions& options_;
  Index p_;
  bool is_dense_;
  std::vector<CovarianceBasis> bases_;
  std::vector<FixedEffectsFit> means_;  // per basis
};

}  // namespace

// What the candidates gain by chance in held-out deviance when none is of use.
// It is less where they have few entries. Calibrated with bench/default.R.
double compute_null_deviance_gain(Index p) {
  constexpr double kMaxGain = 8;
  return std::min(kMaxGain, static_cast<double>(p * (p + 1)) / 4);
}

// The diagonal bases are reported together: as the intercept, the least
// variance of the slopes, and the rest.
Vector compute_variance_proportions(const Matrices& bases,
                                    const Vector& weights,
                                    const Standardisation& columns) {
  Vector out = Vector::Zero(kFirstDiagonal + kCandidatesPerRound);
  Eigen::ArrayXd diagonal = Eigen::ArrayXd::Zero(columns.intercept_mask.size());
  for (Index c = 0; c < weights.size(); ++c) {
    const Matrix& basis = bases[c];
    const Index kind =
        c < kFirstDiagonal ? 0 : (c - kFirstDiagonal) % kCandidatesPerRound;
    if (kind == 0) {
      diagonal += weights[c] * basis.diagonal().array();
    } else {
      out[kFirstDiagonal + kind] +=
          weights[c] * compute_inner_product(basis, columns.second_moments);
    }
  }
  const auto is_slope = columns.intercept_mask.array() == 0;
  const double least =
      is_slope.select(diagonal, diagonal.maxCoeff()).minCoeff();
  out[0] = is_slope.select(0, diagonal).sum();
  out[1] = least * static_cast<double>(is_slope.count());
  out[kFirstDiagonal] = is_slope.select(diagonal - least, 0).sum();
  return out.sum() > 0 ? Vector(out / out.sum()) : out;
}

StackedFit stack_candidates(ReducedTasks& tasks, Likelihood& likelihood,
                            const DiagonalFit& start,
                            const Standardisation& columns,
                            const EstimatorOptions& options) {
  return CovarianceStacker(tasks, likelihood, columns, options)
      .fit_weights(start);
}

std::vector<FixedEffectsFit> fit_training_means(const WhitenedTasks& folds,
                                                int fold_count,
                                                const Matrix& fixed_basis) {
  // For columns that occur in one fold alone.
  constexpr double kRidge = 1e-8;
  Matrix total = folds.sum_parts().gram;
  const Index d = total.rows() - 1;
  total.topLeftCorner(d, d) *= 1 + kRidge;
  std::vector<FixedEffectsFit> means;
  means.reserve(fold_count);
  for (int k = 0; k < fold_count; ++k)
    means.push_back(
        fit_fixed_effects(total - folds.get_sums(k).gram, fixed_basis));
  return means;
}

}  // namespace metaridge
