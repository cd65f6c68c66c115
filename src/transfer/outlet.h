#pragma once

#include "member.h"
#include "paths.h"

namespace wardfs::transfer {

// The one door by which files leave a session.
class Outlet {
 public:
  Outlet(const Job& job, audit::Op op, const tree::Tree& tree, Outcome& outcome)
      : job_(&job), op_(op), tree_(&tree), outcome_(&outcome) {}

  // Whether it may leave; if not, the outcome says why. `links` tells of the place where it is to arrive.
  [[nodiscard]] bool admits(const std::string& path, const tree::File& file, const LinkReader& links);
  // For the progress bar.
  void expect(uint64_t bytes) { expected_ += bytes; }
  // Gives out what was admitted, and logs it. Only a regular file has bytes for `sink`.
  void send(const std::string& path, const tree::File& file, const Sink& sink);

 private:
  const Job* job_;
  audit::Op op_;
  const tree::Tree* tree_;
  Outcome* outcome_;
  uint64_t expected_ = 0;
};

}  // namespace wardfs::transfer
