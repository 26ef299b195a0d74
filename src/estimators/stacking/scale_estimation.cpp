#include "estimators/stacking/scale_estimation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/eigensolver.h"
#include "passes/scale_likelihood.h"
#include "passes/weigh_tasks.h"

namespace metaridge {
namespace {

// log ratio is a normal variable, restricted to this grid around 0.
constexpr Index kRatioCount = 13;
constexpr double kLogRatioStep = 0.8;

// The parameters: the mean and the log SD of log ratio; the intercept and slope
// of the log noise scale in it; and log(degrees of freedom - 2), so that s has
// a mean. A slope of 0 scales noise and effects together, and -1 the noise
// alone.
enum Parameter { kMean, kLogSd, kIntercept, kSlope, kLogDf, kParameterCount };
// Weak normal priors, which matter with few tasks. They span the estimates on
// the data of bench/default.R.
constexpr double kPriorMeans[] = {0, -0.7, 0, -0.5, 2.5};
constexpr double kPriorSds[] = {1, 1, 3, 0.5, 2};

Vector make_log_ratios() {
  constexpr double kLimit = kLogRatioStep * (kRatioCount - 1) / 2;
  return Vector::LinSpaced(kRatioCount, -kLimit, kLimit);
}

ScaleLikelihoodPass make_likelihood_pass(const Vector& x) {
  const Eigen::ArrayXd deviations = make_log_ratios().array() - x[kMean];
  const double sd = std::exp(x[kLogSd]);
  Eigen::ArrayXd log_probabilities = -(deviations / sd).square() / 2;
  log_probabilities -= log_probabilities.maxCoeff();
  log_probabilities -= std::log(log_probabilities.exp().sum());
  ScaleLikelihoodPass pass = {
      {make_log_ratios().array().exp(), log_probabilities,
       (x[kIntercept] + x[kSlope] * deviations).exp(), 2 + std::exp(x[kLogDf])},
      Matrix::Zero(kParameterCount, kRatioCount),
      Matrix::Zero(kParameterCount, kRatioCount)};
  pass.probability_jacobian.row(kMean) = deviations / (sd * sd);
  pass.probability_jacobian.row(kLogSd) = (deviations / sd).square();
  pass.probability_jacobian.colwise() -= Vector(compute_product(
      pass.probability_jacobian, Vector(log_probabilities.exp())));
  pass.scale_jacobian.row(kMean).setConstant(-x[kSlope]);
  pass.scale_jacobian.row(kIntercept).setOnes();
  pass.scale_jacobian.row(kSlope) = deviations;
  return pass;
}

struct ScaleIterate {
  Vector point;
  ScaleLikelihoodPass::Result sums;
  double log_posterior;
  Vector step;  // that of Berndt, Hall, Hall and Hausman
  double decrement;
};

ScaleIterate evaluate_scales(const ReducedTasks& tasks, const Vector& x) {
  const Eigen::Map<const Vector> means(kPriorMeans, kParameterCount);
  const Vector precisions = Eigen::Map<const Vector>(kPriorSds, kParameterCount)
                                .cwiseAbs2()
                                .cwiseInverse();
  ScaleLikelihoodPass::Result sums = tasks.run_pass(make_likelihood_pass(x));
  Vector chain = Vector::Ones(kParameterCount);
  chain[kLogDf] = std::exp(x[kLogDf]);
  const Vector gradient =
      chain.cwiseProduct(sums.score) - precisions.cwiseProduct(x - means);
  Matrix information = scale_symmetric(sums.score_products, chain);
  information.diagonal() += precisions;
  Vector step = gradient;
  if (get_kernels().factorise_cholesky(information))
    get_kernels().solve_cholesky(information, step);
  const double log_posterior =
      sums.log_likelihood - precisions.dot((x - means).cwiseAbs2()) / 2;
  const double decrement = gradient.dot(step);
  return {x, std::move(sums), log_posterior, std::move(step), decrement};
}

// That of one ratio and one noise scale for all tasks, with the same constant.
double maximise_homogeneous_likelihood(const ScaleProfilePass::Result& sums,
                                       double row_count) {
  return -(sums.log_determinants.array() +
           row_count *
               ((2 * sums.quadratic_forms.array() / row_count).log() + 1))
              .minCoeff() /
         2;
}

}  // namespace

ScalesFit fit_task_scales(ReducedTasks& tasks, TaskPrior prior,
                          const Vector& start) {
  // The least gain in deviance that counts as evidence: about the 1% point of a
  // test of three parameters, and enough per task to change an interval.
  constexpr double kMinGain = 9;
  constexpr double kMinGainPerTask = 0.02;
  constexpr double kTolerancePerTask = 1e-4;
  constexpr int kMaxEvaluations = 60;
  // Without evidence, the search ends once this multiple of the predicted gain
  // would not bring any.
  constexpr double kGainMargin = 10;
  const TaskStatistics& statistics = tasks.get_statistics();
  prior.scales.ratios = make_log_ratios().array().exp();
  const ScaleProfilePass::Result profile =
      tasks.run_caching_pass(ScaleProfilePass{std::move(prior)});
  const double threshold =
      maximise_homogeneous_likelihood(profile, statistics.row_count) +
      (kMinGain + kMinGainPerTask * statistics.task_count) / 2;
  if (!std::isfinite(threshold)) return {};
  ScaleIterate best = evaluate_scales(
      tasks, start.size() > 0
                 ? start
                 : Eigen::Map<const Vector>(kPriorMeans, kParameterCount));
  double step_length = 1;
  for (int count = 1; count < kMaxEvaluations; ++count) {
    if (best.decrement < kTolerancePerTask * statistics.task_count ||
        best.sums.log_likelihood + kGainMargin * best.decrement < threshold)
      break;
    // No parameter moves by more than 1.
    ScaleIterate trial = evaluate_scales(
        tasks, best.point + step_length /
                                std::max(best.step.cwiseAbs().maxCoeff(), 1.0) *
                                best.step);
    const bool is_better = trial.log_posterior > best.log_posterior;
    step_length = is_better ? std::min(2 * step_length, 1.0) : step_length / 4;
    if (is_better) best = std::move(trial);
  }
  if (!(best.sums.log_likelihood > threshold)) return {};
  return {make_likelihood_pass(best.point).scales,
          best.sums.noise_scale / statistics.task_count,
          best.sums.covariance_scale / statistics.task_count, best.point};
}

bool weigh_tasks(ReducedTasks& tasks, const TaskScales& scales) {
  constexpr double kMinLogWeightVariance = 0.02;
  const WeighTasksPass::Result sums =
      tasks.run_caching_pass(WeighTasksPass{scales});
  const double count = tasks.get_statistics().task_count;
  return sums.squared_log_weight / count -
             std::pow(sums.log_weight / count, 2) >
         kMinLogWeightVariance;
}

TaskScales normalise_scales(const ScalesFit& fit) {
  constexpr double kMinLogProbability = -12;
  const TaskScales& all = fit.scales;
  if (!all.is_active()) return {};
  std::vector<Index> indices;
  for (Index k = 0; k < kRatioCount; ++k) {
    if (all.log_probabilities[k] > kMinLogProbability || k == kRatioCount / 2)
      indices.push_back(k);
  }
  const double unit = fit.noise_scale / fit.covariance_scale;
  return {unit * all.ratios(indices),
          all.log_probabilities(indices),
          all.noise_scales(indices) / fit.noise_scale,
          all.degrees_of_freedom,
          1,
          unit};
}

}  // namespace metaridge
