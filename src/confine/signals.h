#pragma once

#include <csignal>
#include <map>

#include "wardfs/base/process.h"

namespace wardfs::confine {

// While it lasts, the signals meant for the command queue up here instead of acting on this process. One that
// the caller ignores, as under nohup, stays ignored, by the command too.
class SignalQueue {
 public:
  SignalQueue();
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue();

  // Readable when there is one to take.
  [[nodiscard]] int fd() const { return pipe_.reader.get(); }
  [[nodiscard]] int take() const;

 private:
  Pipe pipe_;
  std::map<int, struct sigaction> before_;
};

}  // namespace wardfs::confine
