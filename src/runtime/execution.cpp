#include "runtime/execution.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <utility>

#include "runtime/thread_pool.h"

namespace metaridge {
namespace {

thread_local Execution* current_execution = nullptr;
std::atomic<std::int64_t> finished_flops{0};

// Unwinds a thread after another thread has failed.
struct Cancelled {};

}  // namespace

ExecutionScope::ExecutionScope(Execution execution)
    : execution_(std::move(execution)), outer_(current_execution) {
  current_execution = &execution_;
}

ExecutionScope::~ExecutionScope() {
  finished_flops += execution_.flops;
  current_execution = outer_;
}

const KernelTable& get_kernels(Index flops) {
  current_execution->flops += flops;
  return *current_execution->kernels;
}

double get_product_flops() { return static_cast<double>(finished_flops); }

void check_interrupt() {
  if (current_execution->interrupt_callback)
    current_execution->interrupt_callback();
}

void report_progress(double fraction) {
  if (current_execution->progress_callback)
    current_execution->progress_callback(fraction);
}

void run_parallel_for(Index count, const std::function<void(Index)>& body,
                      bool is_worth_threads) {
  std::atomic<Index> next{0};
  const auto run_items = [&] {
    for (Index i = next++; i < count; i = next++) {
      check_interrupt();
      body(i);
    }
  };
  const Index threads = std::min<Index>(current_execution->threads, count);
  if (threads <= 1 || !is_worth_threads) return run_items();

  if (!current_execution->pool)
    current_execution->pool = std::make_shared<ThreadPool>();
  ThreadPool& pool = *current_execution->pool;
  const KernelTable* table = current_execution->kernels;
  std::atomic<bool> failed{false};
  std::exception_ptr error;
  // Keeps the first exception, which is never a `Cancelled`.
  const auto run_guarded = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  const auto run_thread = [&](const std::function<void()>& on_interrupt,
                              std::function<void(double)> on_progress) {
    const auto throw_if_cancelled = [&] {
      if (failed) throw Cancelled();
      if (on_interrupt) on_interrupt();
    };
    const ExecutionScope scope(
        {1, table, throw_if_cancelled, std::move(on_progress)});
    run_items();
  };
  const std::function<void()> job = [&] {
    run_guarded([&] { run_thread(nullptr, nullptr); });
  };
  run_guarded([&] {
    pool.open_job(job, threads - 1);
    run_thread(current_execution->interrupt_callback,
               current_execution->progress_callback);
  });
  pool.close_job([&] {
    if (!failed) run_guarded(check_interrupt);
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace metaridge
