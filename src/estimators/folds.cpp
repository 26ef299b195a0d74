#include "estimators/folds.h"

#include <algorithm>

#include "passes/assign_folds.h"
#include "passes/task_keys.h"

namespace metaridge {
namespace {

using KeyedTask = std::pair<double, std::size_t>;

// Sorts each run of keys that differ by rounding alone by the tasks' ranks, so
// that the folds do not depend on how the tasks are sharded.
void sort_ties(std::vector<KeyedTask>& order,
               const std::vector<double>& ranks) {
  constexpr double kRelativeRounding = 1e-12;
  const auto has_lower_rank = [&](const KeyedTask& a, const KeyedTask& b) {
    return ranks.empty() ? a.second < b.second
                         : ranks[a.second] < ranks[b.second];
  };
  for (auto first = order.begin(), last = first; first != order.end();
       first = last) {
    const double limit = first->first * (1 + kRelativeRounding);
    last = std::find_if(first + 1, order.end(), [&](const KeyedTask& task) {
      return task.first > limit;
    });
    std::sort(first, last, has_lower_rank);
  }
}

}  // namespace

void assign_folds_by_content(TaskAggregator& aggregator,
                             const ColumnTransform& transform, int fold_count) {
  const TaskKeysPass::Result gathered =
      aggregator.run_pass(TaskKeysPass{transform});
  std::vector<KeyedTask> order;
  order.reserve(gathered.keys.values.size());
  for (const double key : gathered.keys.values)
    order.emplace_back(key, order.size());
  std::sort(order.begin(), order.end());
  sort_ties(order, gathered.ranks.values);
  std::vector<int> folds(order.size());
  // Each round starts one fold later, so that no fold has the largest keys.
  for (std::size_t rank = 0; rank < order.size(); ++rank)
    folds[order[rank].second] =
        static_cast<int>((rank + rank / fold_count) % fold_count);
  AssignFoldsPass pass;
  auto next = folds.begin();
  for (const double size : gathered.shard_sizes.values) {
    pass.folds_by_shard.emplace_back(next, next + static_cast<Index>(size));
    next += static_cast<Index>(size);
  }
  aggregator.run_pass(std::move(pass));
}

}  // namespace metaridge
