#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace wardfs {

// Work that runs on a thread of its own when asked, and costs nothing in between. Thread-safe.
class Chore {
 public:
  using Delay = std::chrono::milliseconds;

  // `name` names the thread, and the work in the server's log if it throws.
  Chore(const char* name, std::function<void()> work);
  // Waits for a run that is under way, and drops one that is only due.
  ~Chore() { stop(); }
  void stop();

  // Has the work start no later than `delay` from now.
  void within(Delay delay);

 private:
  void run(const char* name);

  std::function<void()> work_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::chrono::steady_clock::time_point> due_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace wardfs
