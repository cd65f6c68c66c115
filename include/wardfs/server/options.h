#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "wardfs/server/protocol.h"

namespace wardfs::server {

// "Dry_Run" is "dry-run".
std::string option_name(std::string_view typed);

// Puts a `-o NAME=VALUE` of a volume or a mount into `request`, as the command line's --NAME would. It takes
// those of `wardfs mount`, and `others`; anything else, or a bad value, throws EINVAL.
void take_option(Request& request, const std::string& name, const std::string& value,
                 std::initializer_list<const char*> others);

}  // namespace wardfs::server
