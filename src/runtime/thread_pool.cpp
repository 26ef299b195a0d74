#include "runtime/thread_pool.h"

#include <chrono>

namespace metaridge {
namespace {

// Waking a blocked thread takes about as long as a small pass, so a thread
// first polls for a few times that.
template <typename Predicate>
void spin_until(const Predicate& is_ready) {
  constexpr std::chrono::microseconds kTimeout(200);
  const auto deadline = std::chrono::steady_clock::now() + kTimeout;
  while (!is_ready() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::yield();
}

}  // namespace

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    is_stopping_ = true;
    ++job_number_;
  }
  job_opened_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::open_job(const std::function<void()>& job,
                          std::size_t helper_count) {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    job_ = &job;
    ++job_number_;
  }
  job_opened_.notify_all();
  while (helpers_.size() < helper_count)
    helpers_.emplace_back([this] { run_helper(); });
}

void ThreadPool::close_job(const std::function<void()>& poll) {
  constexpr std::chrono::milliseconds kPollInterval(50);
  const auto is_idle = [this] { return active_count_ == 0; };
  spin_until(is_idle);
  std::unique_lock<std::mutex> lock(mutex_);
  job_ = nullptr;
  while (!job_finished_.wait_for(lock, kPollInterval, is_idle)) {
    lock.unlock();
    poll();
    lock.lock();
  }
}

void ThreadPool::run_helper() {
  unsigned last_number = 0;
  const auto has_new_job = [&] { return job_number_ != last_number; };
  for (;;) {
    spin_until(has_new_job);
    std::unique_lock<std::mutex> lock(mutex_);
    job_opened_.wait(lock, has_new_job);
    if (is_stopping_) return;
    last_number = job_number_;
    const std::function<void()>* job = job_;
    if (job == nullptr) continue;
    ++active_count_;
    lock.unlock();
    (*job)();
    lock.lock();
    --active_count_;
    job_finished_.notify_one();
  }
}

}  // namespace metaridge
