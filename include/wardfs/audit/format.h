#pragma once

#include <string>
#include <string_view>

#include "wardfs/audit/record.h"

// Each appends one line, with its newline. No name in a record can forge a line or drive a terminal.
namespace wardfs::audit {

// One JSON object, with the fields that docs/audit.md lists.
void append_json(std::string& out, const Record& record, std::string_view session);

// For people. An empty `session` is left out.
void append_plain(std::string& out, const Record& record, std::string_view session);

}  // namespace wardfs::audit
