#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "wardfs/base/file.h"

namespace wardfs {

struct Pipe {
  Fd reader;
  Fd writer;
};
Pipe make_pipe(int flags = 0);

// An anonymous file that holds `bytes`, positioned at its start.
Fd file_of(std::string_view bytes);
// The first 64 KiB of such a file.
std::string contents_of(const Fd& file);

// A process, held so that its id cannot come to mean another.
class Process {
 public:
  explicit Process(pid_t pid);

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Readable once the process has ended.
  [[nodiscard]] int fd() const { return fd_.get(); }
  // Does nothing if the process has ended.
  void signal(int number) const;
  void kill_and_wait() const;

 private:
  pid_t pid_;
  Fd fd_;
};

// A child in a session of its own. It is killed if nobody waited for it.
class Child {
 public:
  // The child's descriptor N is `descriptors[N]`, and it has no others.
  Child(const std::vector<std::string>& arguments, char* const* environment,
        const std::vector<int>& descriptors)
      : Child(arguments.front(), arguments, environment, descriptors) {}
  Child(const std::string& program, const std::vector<std::string>& arguments, char* const* environment,
        const std::vector<int>& descriptors);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] int fd() const { return process_.fd(); }
  [[nodiscard]] const Process& process() const { return process_; }
  // Lets it run on alone.
  void abandon() { waited_ = true; }
  // The exit status, as a shell gives it.
  int wait();

 private:
  Process process_;
  bool waited_ = false;
};

// Waits until one of the descriptors can be read, and returns the first that can. A negative one is left
// out. Returns -1 once `timeout_ms` has passed, unless that is negative.
int await_readable(std::initializer_list<int> descriptors, int timeout_ms = -1);
inline int await_readable(int first, int second, int timeout_ms = -1) {
  return await_readable({first, second}, timeout_ms);
}

}  // namespace wardfs
