#include "families/factor_sites.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "shared_effects/shard_equations.h"

namespace metaridge {

FactorSites::FactorSites(FactorSource& source,
                         std::vector<EffectFactor> factors,
                         const Matrix& fixed_basis, FamilyKind kind,
                         double site_tolerance, Index max_dense_columns)
    : SitePosterior(kind, 0, site_tolerance),
      factors(std::move(factors)),
      tree(this->factors, source.get_pattern_count(), max_dense_columns,
           source.get_local_row_count()),
      remote_rows_(source.get_tasks()),
      cholesky_(tree),
      inverse_(tree) {
  resize_arrays(0, tree.column_count);
  if (source.is_sharded()) {
    source.get_tasks().run_pass(
        OpenSitesPass{describe_layout(tree, this->factors), fixed_basis, kind});
  } else {
    local_rows.emplace(source.get_local_rows(), this->factors, tree,
                       fixed_basis, kind);
  }
}

double FactorSites::update_posterior(Matrices lambdas,
                                     const Vector& coefficients,
                                     Approximation approximation) {
  lambdas_ = std::move(lambdas);
  apply_pending_sites();
  call_rows<&FactorSiteRows::set_parameters>(coefficients, dispersion);
  if (!has_sites_) reset_sites();
  const double deviance = approximate_posterior(approximation);
  has_sites_ = std::isfinite(deviance);
  return deviance;
}

double FactorSites::find_max_variance() {
  if (local_rows) return local_rows->find_max_variance();
  const std::vector<double> maxima =
      remote_rows_.call_method<&ShardSites::gather_max_variance>({}).values;
  return *std::max_element(maxima.begin(), maxima.end());
}

const NormalEquations& FactorSites::build_equations() {
  if (local_rows) return local_rows->build_equations();
  ShardEquations sums =
      remote_rows_.call_method<&ShardSites::export_random_equations>({});
  if (entry_indices_.empty()) {
    entry_indices_ = locate_entries(tree, sums.pattern);
    entry_counts_ = sums.entry_counts;
  }
  merged_equations_ = merge_equations(tree, entry_indices_, std::move(sums));
  return merged_equations_;
}

const NormalEquations& FactorSites::build_full_equations(
    const EliminationTree& full_tree,
    const std::vector<EffectFactor>& all_factors, const Vector& coefficients) {
  if (local_rows)
    return local_rows->build_full_equations(full_tree, all_factors,
                                            coefficients);
  ShardEquations sums =
      remote_rows_.call_method<&ShardSites::export_full_equations>(
          {describe_layout(full_tree, all_factors), coefficients});
  const std::vector<Index> indices = locate_entries(full_tree, sums.pattern);
  merged_equations_ = merge_equations(full_tree, indices, std::move(sums));
  return merged_equations_;
}

bool FactorSites::factorise_precision() {
  return cholesky_.factorise_equations(build_equations(), lambdas_);
}

double FactorSites::get_log_determinant() const {
  return cholesky_.get_log_determinant(FixedEffects::known);
}

void FactorSites::compute_variances() {
  inverse_.copy_factorisation(cholesky_);
  inverse_.invert_equations(FixedEffects::known);
  if (local_rows) return local_rows->compute_variances(inverse_);
  const Vector covariances = inverse_.extract_covariances();
  std::vector<Vector> parts;
  auto index = entry_indices_.begin();
  for (const double count : entry_counts_.values) {
    Vector& part = parts.emplace_back(static_cast<Index>(count));
    for (Index i = 0; i < part.size(); ++i) part[i] = covariances[*index++];
  }
  remote_rows_.call_method<&ShardSites::import_variances>({std::move(parts)});
}

double FactorSites::compute_step() {
  Matrix half = cholesky_.solve_forward(
      {-effects, call_rows<&FactorSiteRows::sum_array_by_level>(kScore)});
  const double squared_norm = half.squaredNorm();
  const Effects step = cholesky_.solve_backward(std::move(half));
  step_ = step.spherical;
  call_rows<&FactorSiteRows::set_predictor_step>(Vector(step.scaled));
  return squared_norm;
}

void FactorSites::multiply_by_covariance() {
  const Effects solved = cholesky_.solve_backward(cholesky_.solve_forward(
      {Matrix::Zero(tree.column_count, 1),
       call_rows<&FactorSiteRows::sum_array_by_level>(kPredictorGradient)}));
  call_rows<&FactorSiteRows::set_predictor_step>(Vector(solved.scaled));
}

Record approximate_factors(const ConditioningProblem& problem,
                           FactorSource& source, FamilyKind kind,
                           double dispersion, Approximation approximation) {
  FactorSites sites(source, problem.factors, Matrix(problem.design.cols, 0),
                    kind, kPredictionSiteTolerance, problem.max_dense_columns);
  sites.dispersion = dispersion;
  Matrices lambdas;
  for (const EliminationStage& stage : sites.tree.stages)
    lambdas.push_back(problem.lambdas[stage.factor]);
  if (!std::isfinite(sites.update_posterior(lambdas, Vector(), approximation)))
    throw std::overflow_error("the posterior of the random effects");
  Record effects(problem.factors.size(), {"", Matrix()});
  for (const EliminationStage& stage : sites.tree.stages) {
    effects[stage.factor].value =
        compute_product(stage.extract_levels(sites.effects),
                        problem.lambdas[stage.factor], Transpose::right);
  }
  return {{"effects", std::move(effects)},
          {"curvatures",
           to_std_vector(sites.local_rows.value().map_array(kCurvature))}};
}

}  // namespace metaridge
