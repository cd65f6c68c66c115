#pragma once

#include "host_tree.h"

namespace wardfs::transfer {

// If the session's repository at `git_directory` has moved on from the mirror's, copies the commits that the
// host's lacks, and points refs/wardfs/NAME at its HEAD. Failure goes to `outcome`.
//
// Only object files are taken from the session, into a directory apart. The host's git packs what the commits
// need from there, and checks each object's hash and form as it takes the pack in.
void deliver_commits(const Job& job, HostTree& host, const std::string& git_directory,
                     const tree::Tree& session, const tree::Tree& mirror, Outcome& outcome);

}  // namespace wardfs::transfer
