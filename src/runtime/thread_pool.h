// The helper threads of one call. They end with it, so fork() is safe
// afterwards.
#ifndef METARIDGE_RUNTIME_THREAD_POOL_H
#define METARIDGE_RUNTIME_THREAD_POOL_H

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace metaridge {

class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Each helper that is ready before `close_job` calls `job`, which must not
  // throw. Starts helpers until there are `helper_count`.
  void open_job(const std::function<void()>& job, std::size_t helper_count);
  // Waits for the helpers that took the job, and meanwhile calls `poll`, which
  // must not throw, every few hundredths of a second.
  void close_job(const std::function<void()>& poll);

 private:
  void run_helper();

  std::mutex mutex_;
  std::condition_variable job_opened_;
  std::condition_variable job_finished_;
  // These change under the mutex. The atomic ones are also polled without it.
  const std::function<void()>* job_ = nullptr;
  std::atomic<unsigned> job_number_{0};
  std::atomic<int> active_count_{0};
  bool is_stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace metaridge

#endif
