#include "signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "wardfs/base/error.h"

namespace wardfs::confine {
namespace {

std::atomic<int> signal_pipe = -1;

void enqueue_signal(int number) {
  const int saved = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t dropped_if_full = write(signal_pipe, &byte, 1);
  errno = saved;
}

}  // namespace

SignalQueue::SignalQueue() : pipe_(make_pipe(O_NONBLOCK)) {
  signal_pipe = pipe_.writer.get();
  struct sigaction action {};
  action.sa_handler = enqueue_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH}) {
    sigaction(number, nullptr, &before_[number]);
    if (before_[number].sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

SignalQueue::~SignalQueue() {
  for (const auto& [number, action] : before_) sigaction(number, &action, nullptr);
  signal_pipe = -1;
}

int SignalQueue::take() const {
  char number = 0;
  must(read(fd(), &number, 1), "take a signal");
  return number;
}

}  // namespace wardfs::confine
