#pragma once

#include <map>
#include <string>
#include <vector>

#include "host.h"
#include "wardfs/confine/sandbox.h"

// Which of the system's configuration a command gets.
namespace wardfs::confine {

// The host's files and directories under /etc that programs need and that hold no secret.
std::vector<Path> harmless_configuration(Network network);

// Files written for the sandbox, by path: its accounts, its host names and the caller's git identity.
std::map<Path, std::string> generated_configuration(const Sandbox& sandbox);

// Credentials that sit among the system's programs and the harmless configuration.
std::vector<Path> system_credentials();

// What a share must not show of /etc: whatever not everyone may read, and, unless it is the share itself,
// whatever is known to hold tokens.
std::vector<Path> credentials_under(const Path& share);

}  // namespace wardfs::confine
