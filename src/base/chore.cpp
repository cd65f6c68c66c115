#include "wardfs/base/chore.h"

#include <pthread.h>

#include "wardfs/base/server_log.h"

namespace wardfs {

Chore::Chore(const char* name, std::function<void()> work)
    : work_(std::move(work)), thread_([this, name] { run(name); }) {}

void Chore::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Chore::within(Delay delay) {
  const auto due = std::chrono::steady_clock::now() + delay;
  const std::lock_guard lock(mutex_);
  if (due_ && *due_ <= due) return;
  due_ = due;
  changed_.notify_one();
}

void Chore::run(const char* name) {
  pthread_setname_np(pthread_self(), name);
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!due_) {
      changed_.wait(lock);
    } else if (const auto due = *due_; std::chrono::steady_clock::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      due_.reset();
      lock.unlock();
      attempt(name, work_);
      lock.lock();
    }
  }
}

}  // namespace wardfs
