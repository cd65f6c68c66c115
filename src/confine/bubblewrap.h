#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "environment.h"
#include "view.h"
#include "wardfs/base/process.h"

namespace wardfs::confine {

struct Launch {
  View view;
  Environment environment;
  Network network = Network::none;
  std::vector<std::string> command;
  std::array<int, 3> streams{};  // The command's standard input, output and error; -1 for /dev/null.
  int terminal = -1;             // Its controlling terminal, if it gets one.
};

// One run of bubblewrap. The command is held back until `release`, and nothing inside outlasts this object.
class Bubblewrap {
 public:
  explicit Bubblewrap(const Launch& launch);
  Bubblewrap(const Bubblewrap&) = delete;
  Bubblewrap& operator=(const Bubblewrap&) = delete;
  ~Bubblewrap();

  // Readable once `await_command` would not block.
  [[nodiscard]] int ready_fd() const { return gate_.get(); }
  // The process that will become the command, and leads its group; nothing if there is no such command.
  // Throws if the sandbox could not be made.
  std::optional<Process> await_command();
  void release();

  // Readable once the command has ended.
  [[nodiscard]] int ended_fd() const { return child_->fd(); }
  // Ends what the command left running, and returns its exit status.
  int finish();

 private:
  Fd messages_ = file_of("");
  Fd information_ = file_of("");
  Fd gate_;
  std::optional<Child> child_;
  std::optional<Process> init_;
};

}  // namespace wardfs::confine
