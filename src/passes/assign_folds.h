// Sets the folds that later reductions use.
#ifndef METARIDGE_PASSES_ASSIGN_FOLDS_H
#define METARIDGE_PASSES_ASSIGN_FOLDS_H

#include "data/task_store.h"

namespace metaridge {

struct AssignFoldsPass {
  static constexpr const char* kName = "assign_folds";
  std::vector<std::vector<int>> folds_by_shard;
  METARIDGE_FIELDS(folds_by_shard)

  using Result = NoResult;

  Result compute_result(TaskStore& store, const RowsHandle& /*handle*/) {
    store.folds = std::move(folds_by_shard.at(store.shard_index));
    return {};
  }
};

}  // namespace metaridge

#endif
