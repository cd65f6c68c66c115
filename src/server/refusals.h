#pragma once

#include "commands.h"

namespace wardfs::server {

// What the policy refused after `after_seq`, once for each rule and path, with the policy line that would
// allow it. `policy` is the one that was in force.
Json refusals_since(const audit::Logs& logs, const workspace::Workspace& workspace, uint64_t after_seq,
                    const policy::Policy& policy);

}  // namespace wardfs::server
