#pragma once

#include <termios.h>

#include <mutex>

#include "wardfs/base/file.h"

namespace wardfs::confine {

// A pseudo-terminal that stands in for the caller's terminal, which the command never holds. Thread-safe.
class Terminal {
 public:
  // `outer` is a standard stream that is a terminal.
  explicit Terminal(int outer);
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { give_back(); }

  [[nodiscard]] int outer() const { return outer_; }
  // Does not block.
  [[nodiscard]] int master() const { return master_.get(); }
  [[nodiscard]] Fd open_slave() const;
  [[nodiscard]] char end_of_file() const { return static_cast<char>(original_.c_cc[VEOF]); }

  // Whether the keyboard is ours to read, which it is not in a background job. If so, keys arrive raw from
  // now on, except in a pipeline, whose other programs share the terminal.
  bool take_keyboard();
  void give_back();
  void copy_size() const;

 private:
  int outer_;
  bool wants_raw_;
  Fd master_;
  termios original_{};
  std::mutex mutex_;
  bool is_raw_ = false;
  termios before_raw_{};
};

}  // namespace wardfs::confine
