// The execution context of one call: its threads, kernels and callbacks.
#ifndef METARIDGE_RUNTIME_EXECUTION_H
#define METARIDGE_RUNTIME_EXECUTION_H

#include <functional>
#include <memory>

#include "linalg/simd/table.h"

namespace metaridge {

class ThreadPool;

struct Execution {
  int threads = 1;
  const KernelTable* kernels = &get_plain_kernels();
  // Both run on the calling thread alone, and may throw to cancel the work.
  std::function<void()> interrupt_callback;
  std::function<void(double fraction)> progress_callback;
  Index flops = 0;
  std::shared_ptr<ThreadPool> pool = nullptr;  // started on first use
};

// Makes `execution` the context of this thread for the lifetime of the scope.
class ExecutionScope {
 public:
  explicit ExecutionScope(Execution execution);
  ExecutionScope(const ExecutionScope&) = delete;
  ExecutionScope& operator=(const ExecutionScope&) = delete;
  ~ExecutionScope();

 private:
  Execution execution_;
  Execution* outer_;
};

// The kernels of the current context. `flops` of work are added to the count
// below.
const KernelTable& get_kernels(Index flops = 0);
// The work of the matrix products in this process's finished scopes, from which
// the benchmarks compute a call's fraction of the peak rate.
double get_product_flops();

// Call at least every few tenths of a second. Throws once the work is
// cancelled.
void check_interrupt();
void report_progress(double fraction);

// Runs body(0), ..., body(count - 1) on the threads of the current scope.
// Nested calls run serially. The first exception stops the rest, and is
// rethrown when no item is running. Unless `is_worth_threads`, all items run on
// the calling thread.
void run_parallel_for(Index count, const std::function<void(Index)>& body,
                      bool is_worth_threads = true);

}  // namespace metaridge

#endif
