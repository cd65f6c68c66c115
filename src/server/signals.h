#pragma once

#include "wardfs/base/file.h"

namespace wardfs::server {

// Readies a long-lived process. From then on SIGTERM, SIGINT and SIGHUP arrive through the returned
// descriptor. Call it before any thread starts.
Fd become_daemon();
int next_signal(const Fd& signals);

}  // namespace wardfs::server
