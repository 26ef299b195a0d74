#include "estimators/stacking/diagonal.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "estimators/likelihood/scoring.h"
#include "estimators/stacking/column_partition.h"
#include "linalg/gamma.h"
#include "optim/nonnegative_qp.h"

namespace metaridge {
namespace {

// An estimate of a variance v is such that `total` = estimate + `error` is
// (v + error) times a chi-squared variable over its degrees of freedom.
struct VarianceEstimates {
  Eigen::ArrayXd total;
  Eigen::ArrayXd error;
  Eigen::ArrayXd df;
};

struct PooledVariances {
  Eigen::ArrayXd variances;
  double log_evidence;
};

// The posterior when each v + error is scaled inverse chi-squared around a
// common v, with `prior_df` degrees of freedom. That prior has a heavy tail, so
// one variance may be far above the others.
PooledVariances pool_variances(const VarianceEstimates& estimates,
                               double prior_df) {
  constexpr int kIterations = 12;
  const auto& [total, error, df] = estimates;
  double common = std::max((total - error).minCoeff(), 0.0);
  Eigen::ArrayXd weights;
  for (int i = 0; i < kIterations; ++i) {
    weights =
        df / ((common + error) * (prior_df * (common + error) + df * total));
    common = std::max((weights * (total - error)).sum() / weights.sum(), 0.0);
  }
  const Eigen::ArrayXd squares = prior_df * (common + error) + df * total;
  // Laplace's approximation integrates the common value out.
  double log_evidence = -std::log((df * prior_df / (df + prior_df)).sum()) / 2 +
                        (prior_df * (prior_df * (common + error)).log() -
                         (prior_df + df) * squares.log())
                                .sum() /
                            2;
  for (const double own_df : df)
    log_evidence += compute_log_gamma((prior_df + own_df) / 2) -
                    compute_log_gamma(prior_df / 2);
  return {(squares / (prior_df + df) - error).max(0), log_evidence};
}

// Averages over the prior's degrees of freedom, as multiples of the data's. The
// last multiple stands for equal variances, and has half the prior probability.
Eigen::ArrayXd average_pooled_variances(const VarianceEstimates& estimates) {
  constexpr double kMultiples[] = {0.001, 0.005, 0.02, 0.05, 0.12, 0.25,
                                   0.5,   1,     2,    5,    1000};
  constexpr auto kCount = static_cast<Index>(std::size(kMultiples));
  Matrix variances(estimates.df.size(), kCount);
  Eigen::ArrayXd weights(kCount);
  for (Index i = 0; i < kCount; ++i) {
    const PooledVariances pooled =
        pool_variances(estimates, kMultiples[i] * estimates.df.mean());
    variances.col(i) = pooled.variances;
    weights[i] =
        pooled.log_evidence + (i == kCount - 1 ? std::log(kCount - 1) : 0);
  }
  weights = (weights - weights.maxCoeff()).exp();
  return compute_product(variances, weights).array() / weights.sum();
}

class DiagonalScoring : public FisherScoring {
 public:
  DiagonalScoring(Likelihood& likelihood, const ColumnPartition& partition,
                  HessianChoice choice)
      : FisherScoring(likelihood, choice),
        partition_(partition),
        count_(partition.get_group_count()) {}

  LocalModel& get_local_model() override { return subproblem_; }
  // The decrease of the deviance that one step predicts.
  double predict_gain(const Iterate& iterate) {
    const Matrix step =
        subproblem_.propose_step(iterate.point, iterate.gradient, 1, {}).point -
        iterate.point;
    return -compute_inner_product(iterate.gradient, step) -
           subproblem_.compute_squared_norm(step) / 2;
  }
  // The information may be that of an earlier point, as are the precisions.
  DiagonalExpansion expand_at(const Iterate& iterate) const {
    return {iterate.point.topRows(count_), iterate.gradient.topRows(count_),
            information_, precisions_};
  }

 private:
  bool is_entrywise() const override { return false; }

  std::vector<FoldCovariance> get_covariances(const Matrix& x) const override {
    return {{{}, partition_.make_diagonal(x.topRows(count_))}};
  }

  Matrix collect_gradient(const Deviance& deviance) const override {
    Vector out = partition_.sum_by_group(deviance.gradients[0].diagonal());
    if (has_free_residual_variance())
      out.conservativeResizeLike(
          Vector::Constant(count_ + 1, deviance.residual_gradient));
    return out;
  }

  void update_fisher_information(const Deviance& deviance) override {
    const WhitenedSums& sums = deviance.whitened.get_sums();
    precisions_ =
        partition_.sum_by_group(deviance.whitened.get_random_gram().diagonal());
    Matrix lower = information_ = partition_.sum_blocks(
        build_information(deviance, 0, {})->restrict_to_diagonal());
    if (has_free_residual_variance()) {
      lower = append_corner(lower, sums.residual_information);
      lower.row(count_).head(count_) =
          partition_.sum_by_group(sums.cross_information.diagonal());
    }
    subproblem_.set_hessian(
        complete_component_information(std::move(lower), count_));
  }

  const ColumnPartition& partition_;
  Index count_;
  Matrix information_;
  Vector precisions_;
  NonnegativeQpSolver subproblem_;
};

}  // namespace

Matrix shrink_diagonal(const DiagonalExpansion& expansion,
                       const Standardisation& columns) {
  // The ridges separate collinear columns, and hold an absent one at zero.
  constexpr double kRelativeRidge = 1e-9;
  constexpr double kMinInformation = 1e-300;
  // These bound what the subtractions below leave.
  constexpr double kMinErrorFraction = 1e-3;
  constexpr double kMinTotalFraction = 0.05;
  // Collinear columns determine the sum of their variances, though not each.
  constexpr double kMaxInflation = 3;
  const ColumnPartition partition(columns.groups);
  Matrix information = expansion.information;
  information.diagonal().array() +=
      kRelativeRidge * information.diagonal().array() + kMinInformation;
  const Vector linear =
      compute_product(information, expansion.variances) - expansion.gradient;
  Vector variances = solve_nonnegative_qp(information, linear);

  const Vector is_intercept = partition.sum_by_group(columns.intercept_mask);
  std::vector<Index> slopes;
  for (Index j = 0; j < variances.size(); ++j) {
    const bool is_informed = expansion.precisions[j] * expansion.precisions[j] >
                             information(j, j) / 2;
    if (is_intercept[j] == 0 && is_informed) slopes.push_back(j);
  }
  if (slopes.size() > 1) {
    const Eigen::ArrayXd curvature = information.diagonal()(slopes);
    const Eigen::ArrayXd scale =
        expansion.precisions(slopes).array() / curvature;
    const Eigen::ArrayXd error = (scale - expansion.variances(slopes).array())
                                     .max(kMinErrorFraction * scale);
    // A variance at zero gets the negative value that its gradient points to.
    const Vector residual = linear - compute_product(information, variances);
    const Eigen::ArrayXd unconstrained =
        variances(slopes).array() + residual(slopes).array() / curvature;
    const Eigen::ArrayXd inflation =
        (compute_inverse_factor(information, kRankTolerance)
             .colwise()
             .squaredNorm()
             .transpose()
             .array() *
         information.diagonal().array())
            .min(kMaxInflation)
            .max(1);
    variances(slopes) = average_pooled_variances(
        {(unconstrained + error).max(kMinTotalFraction * error), error,
         scale.square() * curvature / inflation(slopes)});
  }
  return partition.make_diagonal(variances);
}

DiagonalFit fit_diagonal_model(Likelihood& likelihood,
                               const Standardisation& columns,
                               HessianChoice choice) {
  // The step of `shrink_diagonal` follows, so a coarse optimum serves.
  constexpr double kTolerance = 0.03;
  constexpr int kMaxIterations = 100;
  constexpr double kMinImprovement = 0.5;
  // Akaike's penalty for each variance. Chance gains half of it.
  constexpr double kPenalty = 2;
  // The search from the common variance is skipped unless this multiple of its
  // predicted gain would pay that penalty.
  constexpr double kPredictionMargin = 1.4;
  const CovarianceBasis basis = {{}, make_intercept_and_slope_bases(columns)};
  const ComponentsFit common = fit_components(likelihood, basis.bases, choice);
  DiagonalFit best = {
      {basis.combine_bases(common.weights), common.residual_variance},
      common.fixed_effects,
      common.gap,
      common.is_converged,
      common};
  const ColumnPartition partition(columns.groups);
  const Index count = partition.get_group_count();
  const Index extra_count =
      count - 1 - static_cast<Index>(columns.intercept_mask.sum());
  if (extra_count <= 0) return best;

  const TaskStatistics& statistics = likelihood.get_statistics();
  const ResidualVarianceRange& range = likelihood.get_residual_range();
  // Most of the information is about sigma2 when tasks are tall.
  const SolverOptions options = {
      kTolerance *
          std::sqrt(statistics.reduced_row_count / statistics.row_count),
      kMaxIterations};
  double threshold =
      common.deviance - kPenalty * static_cast<double>(extra_count);
  std::vector<VarianceParameters> starts = common.distant_starts;
  starts.insert(starts.begin(), best.parameters);
  for (const VarianceParameters& start : starts) {
    Vector x = partition.average_by_group(start.covariance.diagonal());
    if (!range.is_known)
      x.conservativeResizeLike(
          Vector::Constant(count + 1, start.residual_variance - range.floor));
    DiagonalScoring scoring(likelihood, partition, choice);
    Iterate first = scoring.start_at(x);
    if (&start == starts.data() &&
        first.value - kPredictionMargin * scoring.predict_gain(first) >
            threshold)
      continue;
    const Solution solution =
        minimise_proximal_newton(scoring, std::move(first), options);
    if (!(solution.iterate.value < threshold)) continue;
    threshold = solution.iterate.value - kMinImprovement;
    best = {{shrink_diagonal(scoring.expand_at(solution.iterate), columns),
             scoring.get_residual_variance(solution.iterate.point)},
            scoring.get_fixed_effects(),
            solution.gap,
            solution.converged,
            common};
  }
  return best;
}

}  // namespace metaridge
