#include "request_loop.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "wardfs/base/error.h"
#include "wardfs/base/process.h"
#include "wardfs/base/server_log.h"

namespace wardfs::fs {
namespace {

using namespace std::chrono_literals;

constexpr auto kPolling = 1ms;
constexpr auto kWatching = 2ms;
constexpr auto kResting = 2s;

// Over all connections. Each poller's caller needs a core too.
std::atomic<unsigned> pollers = 0;
const unsigned most_pollers = std::max(1U, std::thread::hardware_concurrency() / 2);

}  // namespace

RequestLoop::RequestLoop(int device, const Slots& slots, Hooks hooks)
    : device_(device),
      slots_(&slots),
      hooks_(std::move(hooks)),
      stop_event_(must(eventfd(0, EFD_CLOEXEC), "make an event")),
      watchdog_("watch", [this] { watch(); }) {}

void RequestLoop::start() {
  const std::lock_guard lock(mutex_);
  start_thread(0);
  for (uint32_t slot = 1; slot < Slots::kCount; ++slot) {
    if (!slots_->request(slot).empty()) start_thread(slot);
  }
  watchdog_.within(kWatching);
}

RequestLoop::~RequestLoop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  eventfd_write(stop_event_.get(), 1);
  summoned_.notify_all();
  watchdog_.stop();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void RequestLoop::start_thread(uint32_t slot) {
  std::thread& thread = threads_.at(slot);
  if (thread.joinable()) thread.join();
  slots_->prepare(slot);
  thread = std::thread([this, slot] { work(slot); });
  running_.at(slot) = true;
}

void RequestLoop::summon() {
  if (listening_) return;
  const std::lock_guard lock(mutex_);
  if (stopping_ || std::exchange(wanted_, true)) return;
  if (resting_ > 0) return summoned_.notify_one();
  const auto* free = std::find(running_.begin(), running_.end(), false);
  wanted_ = free != running_.end() &&
            attempt("start a thread", [&] { start_thread(static_cast<uint32_t>(free - running_.begin())); });
}

void RequestLoop::watch() {
  if (const uint64_t taken = taken_; taken == std::exchange(taken_when_watched_, taken)) summon();
  if (!asleep_ && !stopping_) watchdog_.within(kWatching);
}

void RequestLoop::work(uint32_t slot) {
  pthread_setname_np(pthread_self(), "requests");
  {
    const std::lock_guard lock(mutex_);
    wanted_ = false;
  }
  for (bool holds_request = !slots_->request(slot).empty(); holds_request || !stopping_;) {
    if (holds_request) {
      hooks_.handle(slot, slots_->request(slot));
      slots_->clear(slot);
      holds_request = false;
    } else if (!listening_.exchange(true)) {
      holds_request = listen(slot);
      listening_ = false;
    } else if (!rest(slot)) {
      return;
    }
  }
}

bool RequestLoop::take(uint32_t slot) {
  const std::span<char> buffer = slots_->slot(slot);
  if (read(device_, buffer.data(), buffer.size()) > 0) {
    ++taken_;
    return true;
  }
  if (errno == EAGAIN || errno == EINTR || errno == ENOENT) return false;
  if (errno != ENODEV) log_error("cannot read from /dev/fuse: " + errno_text(errno));
  if (!stopping_.exchange(true)) hooks_.gone();
  return false;
}

// Without the yield, polling takes the core from the very caller that it waits for when all cores are busy.
bool RequestLoop::poll_briefly(uint32_t slot) {
  const absl::Cleanup leave = [] { --pollers; };
  if (++pollers > most_pollers) return false;
  for (const auto end = std::chrono::steady_clock::now() + kPolling;
       !stopping_ && std::chrono::steady_clock::now() < end;) {
    sched_yield();
    if (take(slot)) return true;
  }
  return false;
}

bool RequestLoop::listen(uint32_t slot) {
  if (take(slot) || poll_briefly(slot)) return true;
  // A short pause is no reason to stop the watchdog, or to drop what the thread has cached.
  constexpr int kPauseMs = 20;
  while (!stopping_) {
    if (await_readable(stop_event_.get(), device_, kPauseMs) < 0) {
      hooks_.before_sleep();
      asleep_ = true;
      await_readable(stop_event_.get(), device_);
      asleep_ = false;
      watchdog_.within(kWatching);
    }
    if (!stopping_ && take(slot)) return true;
  }
  return false;
}

bool RequestLoop::rest(uint32_t slot) {
  std::unique_lock lock(mutex_);
  ++resting_;
  const bool summoned = summoned_.wait_for(lock, kResting, [&] { return wanted_ || stopping_; });
  --resting_;
  wanted_ = false;
  if (summoned) return true;
  slots_->release(slot);
  running_.at(slot) = false;
  return false;
}

}  // namespace wardfs::fs
