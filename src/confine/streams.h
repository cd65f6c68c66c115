#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "terminal.h"
#include "wardfs/base/process.h"

namespace wardfs::confine {

// Joins the command's standard streams to this process's. Pipes, sockets and devices are handed over as they
// are, and a terminal is replaced by a pseudo-terminal. A file is copied through a pipe: by way of /proc, its
// descriptor would let the command open it anew in any mode, or change its permissions.
class Streams {
 public:
  Streams();
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;
  ~Streams() { stop(); }

  // What the command gets; valid until `start`. -1 stands for the sandbox's own /dev/null.
  [[nodiscard]] std::array<int, 3> inner() const {
    return {inner_[0].get(), inner_[1].get(), inner_[2].get()};
  }
  [[nodiscard]] int inner_terminal() const { return slave_.get(); }
  // Null if no stream is a terminal.
  [[nodiscard]] Terminal* terminal() { return terminal_ ? &*terminal_ : nullptr; }

  void start();
  // Once everything inside has ended: delivers the rest of the output. Throws if a file lost any.
  void finish();

 private:
  Fd connect(int stream);
  void stop();
  void copy_input_file(Pipe pipe);
  void copy_keys();

  std::optional<Terminal> terminal_;
  Fd slave_;
  std::array<Fd, 3> inner_;
  std::array<Pipe, 3> pipes_;
  Pipe stopping_ = make_pipe();  // Its writer is closed when the input should stop.
  std::atomic<int> failure_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace wardfs::confine
