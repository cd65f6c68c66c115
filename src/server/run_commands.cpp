#include "commands.h"

namespace wardfs::server {

void add_run_commands(Commands& /*commands*/) {}

}  // namespace wardfs::server
