#include "families/shard_sites.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "shared_effects/factor_source.h"
#include "shared_effects/shard_equations.h"

namespace metaridge {
namespace {

constexpr std::array<SiteHandler, 22> kSiteHandlers = {
    handle_site_call<&SiteArrays::guess_sites>,
    handle_site_call<&SiteArrays::reset_predictors>,
    handle_site_call<&SiteArrays::move_predictors>,
    handle_site_call<&SiteArrays::expand_sites>,
    handle_site_call<&SiteArrays::sum_log_likelihoods>,
    handle_site_call<&SiteArrays::sum_determinant_change>,
    handle_site_call<&SiteArrays::match_moments>,
    handle_site_call<&SiteArrays::move_sites>,
    handle_site_call<&SiteArrays::start_laplace_gradient>,
    handle_site_call<&SiteArrays::finish_laplace_gradient>,
    handle_site_call<&SiteArrays::differentiate_propagation>,
    handle_site_call<&FactorSiteRows::sum_responses>,
    handle_site_call<&FactorSiteRows::set_parameters>,
    handle_site_call<&FactorSiteRows::sum_array_by_level>,
    handle_site_call<&FactorSiteRows::set_predictor_step>,
    handle_site_call<&FactorSiteRows::sum_count_terms>,
    handle_site_call<&FactorSiteRows::sum_gradient_terms>,
    handle_site_call<&FactorSiteRows::sum_predictor_powers>,
    handle_site_call<&ShardSites::gather_max_variance>,
    handle_site_call<&ShardSites::export_random_equations>,
    handle_site_call<&ShardSites::export_full_equations>,
    handle_site_call<&ShardSites::import_variances>};

}  // namespace

int find_site_handler(SiteHandler handler) {
  const auto* const entry =
      std::find(kSiteHandlers.begin(), kSiteHandlers.end(), handler);
  if (entry == kSiteHandlers.end())
    throw std::logic_error("A member function of the sites is not registered.");
  return static_cast<int>(entry - kSiteHandlers.begin());
}

ShardStructure::ShardStructure(const FactorLayout& layout,
                               const FactorShard& shard)
    : factors(attach_levels(layout, shard)),
      tree(factors, shard.rows.design.rows, layout.level_columns) {}

ShardSites::ShardSites(const OpenSitesPass& pass, const FactorShard& shard,
                       int shard_index)
    : ShardStructure(pass.layout, shard),
      FactorSiteRows(shard.rows, factors, tree, pass.fixed_basis, pass.kind),
      shard_(shard),
      shard_index_(shard_index) {}

ShardEquations ShardSites::export_random_equations() {
  return export_equations(tree, build_equations());
}

ShardEquations ShardSites::export_full_equations(const FactorLayout& layout,
                                                 const Vector& coefficients) {
  const ShardStructure full(layout, shard_);
  return export_equations(
      full.tree, build_full_equations(full.tree, full.factors, coefficients));
}

void ShardSites::import_variances(const std::vector<Vector>& covariances) {
  if (covariances.at(shard_index_).size() != tree.gram_entry_count)
    throw std::length_error("The covariances differ from the shard's tree.");
  set_variances(covariances[shard_index_]);
}

NoResult OpenSitesPass::compute_result(TaskStore& store,
                                       const RowsHandle& /*handle*/) const {
  FactorShard& shard = get_factor_shard(store);
  shard.sites = std::make_shared<ShardSites>(*this, shard, store.shard_index);
  return {};
}

Gathered CallSitesPass::compute_result(TaskStore& store,
                                       const RowsHandle& /*handle*/) const {
  const FactorShard& shard = get_factor_shard(store);
  if (shard.sites == nullptr)
    throw std::logic_error("The shard's sites have not been opened.");
  Gathered results;
  for (PayloadReader reader(calls); !reader.is_at_end();) {
    kSiteHandlers.at(reader.read_value<std::size_t>())(*shard.sites, reader,
                                                       results.values);
  }
  return results;
}

}  // namespace metaridge
