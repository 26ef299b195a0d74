// The passes that a shard can run.
#include <map>
#include <stdexcept>

#include "passes/aggregator.h"
#include "passes/assign_folds.h"
#include "passes/cluster_robust.h"
#include "passes/deviance_hessian.h"
#include "passes/factor_deviance.h"
#include "passes/factor_passes.h"
#include "passes/family_passes.h"
#include "passes/gram.h"
#include "passes/leave_one_out.h"
#include "passes/pooled_gram.h"
#include "passes/prepare_stage_one.h"
#include "passes/reduce.h"
#include "passes/sandwich.h"
#include "passes/scale_likelihood.h"
#include "passes/scale_profile.h"
#include "passes/score_outer_products.h"
#include "passes/stage_one_variances.h"
#include "passes/task_keys.h"
#include "passes/trace_moments.h"
#include "passes/trimmed_moments.h"
#include "passes/vech_gram.h"
#include "passes/weigh_tasks.h"
#include "passes/whiten.h"

namespace metaridge {
namespace {

using PassHandler = Payload (*)(TaskStore&, const Payload&);

template <typename Pass>
std::pair<std::string, PassHandler> register_pass() {
  return {Pass::kName, [](TaskStore& store, const Payload& payload) {
            PayloadReader reader(payload);
            const auto handle = reader.read_value<RowsHandle>();
            Payload response;
            write_value(reader.read_value<Pass>().compute_result(store, handle),
                        response);
            return response;
          }};
}

}  // namespace

Payload handle_request(TaskStore& store, const PassRequest& request) {
  static const std::map<std::string, PassHandler> kHandlers = {
      register_pass<AssignFoldsPass>(),
      register_pass<CallSitesPass>(),
      register_pass<ClusterRobustPass>(),
      register_pass<DevianceHessianPass>(),
      register_pass<FactorDeviancePass>(),
      register_pass<FamilyDeviancePass>(),
      register_pass<FamilyInformationPass>(),
      register_pass<GramPass>(),
      register_pass<LeaveOneOutPass>(),
      register_pass<ListStageOnePass>(),
      register_pass<NormalEquationsPass>(),
      register_pass<OpenSitesPass>(),
      register_pass<PooledGramPass>(),
      register_pass<PrepareResponsesPass>(),
      register_pass<PrepareStageOnePass>(),
      register_pass<ReducePass>(),
      register_pass<SandwichPass>(),
      register_pass<ScaleLikelihoodPass>(),
      register_pass<ScaleProfilePass>(),
      register_pass<ScoreOuterProductsPass>(),
      register_pass<StageOneVariancesPass>(),
      register_pass<TaskKeysPass>(),
      register_pass<TraceMomentsPass>(),
      register_pass<TrimmedMomentsPass>(),
      register_pass<VechGramPass>(),
      register_pass<WeighTasksPass>(),
      register_pass<WhitenPass>(),
  };
  const auto entry = kHandlers.find(request.name);
  if (entry == kHandlers.end())
    throw std::logic_error("The pass " + request.name + " is not registered.");
  return entry->second(store, request.payload);
}

}  // namespace metaridge
