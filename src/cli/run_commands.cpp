#include "command.h"

namespace wardfs::cli {

void add_run_commands(CommandLine& /*line*/) {}

}  // namespace wardfs::cli
