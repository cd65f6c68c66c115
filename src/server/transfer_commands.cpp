#include "commands.h"

namespace wardfs::server {

Json import_into_new(Services& /*services*/, Invocation& /*invocation*/,
                     workspace::Workspace& /*workspace*/) {
  throw Error(ENOSYS, "this wardfs cannot import");
}

void add_transfer_commands(Commands& /*commands*/) {}

}  // namespace wardfs::server
