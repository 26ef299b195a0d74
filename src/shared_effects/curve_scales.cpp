#include "shared_effects/curve_scales.h"

#include <cmath>
#include <utility>

#include "estimators/stacking/held_out.h"
#include "estimators/stacking/scale_estimation.h"

namespace metaridge {
namespace {

std::size_t find_task_stage(const EliminationTree& tree) {
  std::size_t s = 0;
  while (tree.stages[s].factor != 0) ++s;
  return s;
}

}  // namespace

TaskModel build_task_model(const FactorModel& model,
                           const ProfiledDeviance& deviance,
                           const Matrices& covariances) {
  const EliminationTree& tree = deviance.get_tree();
  Matrix map = model.factors[0].map;
  const Index p = map.cols();
  std::vector<Index> columns;
  for (const EliminationStage& stage : tree.stages) {
    const EffectFactor& factor = model.factors[stage.factor];
    if (factor.levels != nullptr) continue;
    map.conservativeResize(Eigen::NoChange, map.cols() + stage.width);
    map.rightCols(stage.width) = factor.map;
    for (Index j = 0; j < stage.width; ++j)
      columns.push_back(stage.first_column + j);
  }
  const Index d = map.cols();
  map.conservativeResize(Eigen::NoChange, d + 1);
  map.col(d) = model.columns.transform.map.rightCols(1);
  Vector mean = Vector::Zero(d);
  mean.tail(d - p) = deviance.get_effects().scaled(columns, 0);
  const double sigma2 = deviance.get_residual_variance();
  return {{std::move(map), model.columns.transform.scale, p},
          {compute_psd_factor(sigma2 * covariances[find_task_stage(tree)]),
           sigma2, std::move(mean)},
          std::move(columns)};
}

ScaledEstimate estimate_with_task_scales(const FactorModel& model,
                                         const EliminationTree& tree,
                                         const NormalEquations& equations,
                                         FactorSource& source,
                                         const SolverOptions& options) {
  ProfiledDeviance deviance(tree, equations, FixedEffects::estimated, {});
  const VarianceEstimate base = estimate_base(deviance, model, options);
  deviance.compute_value(base.covariances, VarianceFloor::negligible);
  const TaskModel pilot = build_task_model(model, deviance, base.covariances);
  if (pilot.prior.residual_variance <= kMinResidualVarianceForScales)
    return {enrich_estimate(deviance, model, base, options)};
  ReducedTasks tasks(source.get_tasks(), pilot.transform);
  ScalesFit scales = fit_task_scales(tasks, pilot.prior);
  if (!scales.scales.is_active())
    return {enrich_estimate(deviance, model, base, options)};

  weigh_tasks(tasks, scales.scales);
  const NormalEquations weighted_equations = source.sum_equations(
      tree, model.factors, model.columns.transform, TaskWeighting::stored);
  ProfiledDeviance weighted(tree, weighted_equations, FixedEffects::estimated,
                            {});
  VarianceEstimate estimate = enrich_estimate(
      weighted, model,
      estimate_base(weighted, model, options, base.fit.solution.iterate.point),
      options);
  weighted.compute_value(estimate.covariances, VarianceFloor::negligible);
  const double sigma2 = weighted.get_residual_variance();

  ProfiledDeviance held(tree, equations, FixedEffects::estimated, sigma2);
  held.compute_value(estimate.covariances, VarianceFloor::negligible);
  TaskPrior prior = build_task_model(model, held, estimate.covariances).prior;
  scales = fit_task_scales(tasks, prior, scales.parameters);
  // The variances become averages over tasks.
  for (Matrix& covariance : estimate.covariances)
    covariance /= scales.noise_scale;
  estimate.covariances[find_task_stage(tree)] *= scales.covariance_scale;
  ScaledEstimate out = {std::move(estimate), normalise_scales(scales),
                        sigma2 * scales.noise_scale};
  if (!out.scales.is_active()) return out;
  prior = {std::sqrt(scales.covariance_scale) * prior.covariance_factor,
           *out.residual_variance, prior.mean, out.scales};
  out.scales.mixture_weight =
      estimate_mixture_weight(tasks.run_pass(LeaveOneOutPass{{prior}}));
  return out;
}

}  // namespace metaridge
