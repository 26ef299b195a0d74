// Runs passes on the tasks of this process, or on shards. A pass is a struct
// with its arguments, a `kName`, a `Result` that is a sum over tasks, and
// compute_result(store, handle). Only the sharded backend serialises.
#ifndef METARIDGE_PASSES_AGGREGATOR_H
#define METARIDGE_PASSES_AGGREGATOR_H

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "data/task_store.h"

namespace metaridge {

struct PassRequest {
  std::string name;
  Payload payload;  // the handle, then the pass
};

// Runs a request on one shard, and returns the serialised result.
Payload handle_request(TaskStore& store, const PassRequest& request);

class TaskAggregator {
 public:
  // Returns the result of `handle_request` on every shard.
  using Broadcast = std::function<std::vector<Payload>(const PassRequest&)>;

  explicit TaskAggregator(TaskStore& store)
      : store_(&store), raw_column_count_(store.data.get_column_count()) {}
  TaskAggregator(Broadcast broadcast, Index raw_column_count)
      : broadcast_(std::move(broadcast)), raw_column_count_(raw_column_count) {}

  template <typename Pass>
  typename Pass::Result run_pass(Pass pass, const RowsHandle& handle = {}) {
    using Result = typename Pass::Result;
    ++*pass_count_;
    if (store_ != nullptr) return pass.compute_result(*store_, handle);
    PassRequest request = {Pass::kName, {}};
    write_value(handle, request.payload);
    write_value(pass, request.payload);
    const std::vector<Payload> responses = broadcast_(request);
    auto total = PayloadReader(responses.at(0)).read_value<Result>();
    for (std::size_t i = 1; i < responses.size(); ++i)
      add_value(total, PayloadReader(responses[i]).read_value<Result>());
    return total;
  }

  Index get_raw_column_count() const { return raw_column_count_; }
  // Can threads run read-only passes at the same time?
  bool is_local() const { return store_ != nullptr; }
  int get_pass_count() const { return *pass_count_; }
  int create_generation() { return ++generation_; }

 private:
  TaskStore* store_ = nullptr;
  Broadcast broadcast_;
  Index raw_column_count_;
  std::shared_ptr<std::atomic<int>> pass_count_ =
      std::make_shared<std::atomic<int>>(0);
  int generation_ = 0;
};

}  // namespace metaridge

#endif
