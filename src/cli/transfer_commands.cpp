#include "command.h"
#include "output.h"

namespace wardfs::cli {

int report_import(const Request& request, const Json& result) { return report(request, result, {}); }

void add_transfer_commands(CommandLine& /*line*/) {}

}  // namespace wardfs::cli
