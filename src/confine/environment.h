#pragma once

#include <map>
#include <string>

#include "wardfs/confine/sandbox.h"

namespace wardfs::confine {

using Environment = std::map<std::string, std::string>;

// The command's variables: the harmless ones among the caller's, and those that the sandbox names.
Environment environment_for(const Sandbox& sandbox);

// The caller's account name, or a stand-in if the user id has none.
std::string user_name();

}  // namespace wardfs::confine
