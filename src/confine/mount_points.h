#pragma once

#include "view.h"

namespace wardfs::confine {

// Readies the places inside the session's home and workspace where `view` puts something. An earlier command
// may have left anything there, and bubblewrap before 0.12 follows a symlink at such a place out to the host.
// In the home, a symlink in the way is removed and the view's own are written; in the workspace it is an
// error.
void prepare_mount_points(View& view);

}  // namespace wardfs::confine
