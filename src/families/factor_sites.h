// The joint posterior of several factors' random effects, on the sparse engine.
// The linear algebra is in this process, and the rows are here or on shards.
#ifndef METARIDGE_FAMILIES_FACTOR_SITES_H
#define METARIDGE_FAMILIES_FACTOR_SITES_H

#include <optional>
#include <vector>

#include "families/shard_sites.h"
#include "families/site_posterior.h"
#include "shared_effects/condition_effects.h"
#include "shared_effects/factor_source.h"

namespace metaridge {

class FactorSites final : public SitePosterior {
 public:
  // None of `factors` is fixed. `fixed_basis` is as for `FactorSiteRows`.
  FactorSites(FactorSource& source, std::vector<EffectFactor> factors,
              const Matrix& fixed_basis, FamilyKind kind, double site_tolerance,
              Index max_dense_columns);

  // Approximates the posterior from the last sites. `lambdas` are by stage.
  double update_posterior(Matrices lambdas, const Vector& coefficients,
                          Approximation approximation);
  bool factorise_precision() override;
  double get_log_determinant() const override;
  void compute_variances() override;
  void multiply_by_covariance() override;

  // By stage, the sum of I - cov(u) over levels, at the last variances.
  Matrices sum_variance_reductions() const { return inverse_.sum_reductions(); }
  // As in `FactorSiteRows`, for all rows. Either overwrites the last result of
  // both.
  const NormalEquations& build_equations();
  const NormalEquations& build_full_equations(
      const EliminationTree& full_tree,
      const std::vector<EffectFactor>& all_factors, const Vector& coefficients);

  // Calls a member function of `FactorSiteRows` on all rows.
  template <auto kMethod, typename... Arguments>
  MethodResult<kMethod> call_rows(const Arguments&... arguments) {
    if (local_rows) return ((*local_rows).*kMethod)(arguments...);
    return remote_rows_.call_method<kMethod>({arguments...});
  }
  void guess_sites() override { call_rows<&SiteArrays::guess_sites>(); }
  void reset_predictors() override {
    call_rows<&SiteArrays::reset_predictors>();
  }
  void move_predictors(double length) override {
    call_rows<&SiteArrays::move_predictors>(length);
  }
  void expand_sites() override { call_rows<&SiteArrays::expand_sites>(); }
  double sum_log_likelihoods() override {
    return call_rows<&SiteArrays::sum_log_likelihoods>();
  }
  double sum_determinant_change() override {
    return call_rows<&SiteArrays::sum_determinant_change>();
  }
  double find_max_variance() override;
  SiteChange match_moments(double max_variance) override {
    return call_rows<&SiteArrays::match_moments>(max_variance);
  }
  void move_sites(double damping) override {
    call_rows<&SiteArrays::move_sites>(damping);
  }
  void start_laplace_gradient() override {
    call_rows<&SiteArrays::start_laplace_gradient>();
  }
  double finish_laplace_gradient() override {
    return call_rows<&SiteArrays::finish_laplace_gradient>();
  }
  double differentiate_propagation(double max_variance) override {
    return call_rows<&SiteArrays::differentiate_propagation>(max_variance);
  }

  const std::vector<EffectFactor> factors;
  const EliminationTree tree;
  std::optional<FactorSiteRows> local_rows;  // empty for shards

 private:
  double compute_step() override;

  RemoteSites remote_rows_;
  // From the first equations of the shards: see `locate_entries`.
  std::vector<Index> entry_indices_;
  Gathered entry_counts_;
  Matrices lambdas_;
  NormalEquations merged_equations_;  // of the shards
  SupernodalCholesky cholesky_;
  SupernodalCholesky inverse_;
  bool has_sites_ = false;
};

// Each factor's `effects`, with a row per level, and each row's `curvatures`.
// The problem's response is not read, and `source` is not sharded.
Record approximate_factors(const ConditioningProblem& problem,
                           FactorSource& source, FamilyKind kind,
                           double dispersion, Approximation approximation);

}  // namespace metaridge

#endif
