// The sites of a model with several factors on shards, and calls of their
// member functions from the driver.
#ifndef METARIDGE_FAMILIES_SHARD_SITES_H
#define METARIDGE_FAMILIES_SHARD_SITES_H

#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "families/factor_site_rows.h"
#include "passes/aggregator.h"

namespace metaridge {

// A base class, so that it is constructed before the rows that refer to it.
struct ShardStructure {
  ShardStructure(const FactorLayout& layout, const FactorShard& shard);

  const std::vector<EffectFactor> factors;
  const EliminationTree tree;
};

class ShardSites final : private ShardStructure, public FactorSiteRows {
 public:
  ShardSites(const OpenSitesPass& pass, const FactorShard& shard,
             int shard_index);

  Gathered gather_max_variance() { return {{find_max_variance()}}; }
  ShardEquations export_random_equations();
  ShardEquations export_full_equations(const FactorLayout& layout,
                                       const Vector& coefficients);
  // For each shard, the covariances on the entries of its equations.
  void import_variances(const std::vector<Vector>& covariances);

 private:
  const FactorShard& shard_;
  int shard_index_;
};

template <typename Method>
struct MethodTraits;
template <typename Class, typename Value, typename... Parameters>
struct MethodTraits<Value (Class::*)(Parameters...)> {
  using Result = Value;
  using Arguments = std::tuple<std::decay_t<Parameters>...>;
};
template <auto kMethod>
using MethodResult = typename MethodTraits<decltype(kMethod)>::Result;
template <auto kMethod>
using MethodArguments = typename MethodTraits<decltype(kMethod)>::Arguments;

// Reads the arguments of a member function, calls it, and writes its result.
using SiteHandler = void (*)(ShardSites&, PayloadReader&, Payload&);
template <auto kMethod>
void handle_site_call(ShardSites& sites, PayloadReader& reader, Payload& out) {
  MethodArguments<kMethod> arguments;
  std::apply(
      [&](auto&... values) {
        ((values = reader.read_value<std::decay_t<decltype(values)>>()), ...);
        if constexpr (std::is_void_v<MethodResult<kMethod>>) {
          (sites.*kMethod)(values...);
        } else {
          write_value((sites.*kMethod)(values...), out);
        }
      },
      arguments);
}
// Its index in the list of shard_sites.cpp.
int find_site_handler(SiteHandler handler);

// Calls a member function of every shard's sites, and adds the results. A call
// without a result is sent with the next one that has a result.
class RemoteSites {
 public:
  explicit RemoteSites(TaskAggregator& shards) : shards_(shards) {}

  template <auto kMethod>
  MethodResult<kMethod> call_method(const MethodArguments<kMethod>& arguments) {
    write_value(find_site_handler(handle_site_call<kMethod>), pending_.calls);
    std::apply(
        [&](const auto&... values) {
          (write_value(values, pending_.calls), ...);
        },
        arguments);
    if constexpr (!std::is_void_v<MethodResult<kMethod>>) {
      const Gathered results = shards_.run_pass(std::exchange(pending_, {}));
      PayloadReader reader(results.values);
      auto total = reader.read_value<MethodResult<kMethod>>();
      while (!reader.is_at_end())
        add_value(total, reader.read_value<MethodResult<kMethod>>());
      return total;
    }
  }

 private:
  TaskAggregator& shards_;
  CallSitesPass pending_;
};

}  // namespace metaridge

#endif
