#include <unistd.h>

#include <absl/strings/match.h>

#include "host.h"
#include "wardfs/base/error.h"
#include "wardfs/base/text.h"
#include "wardfs/confine/sandbox.h"

namespace wardfs::confine {

Share parse_share(std::string_view text) {
  std::string name(text);
  const bool writable = absl::EndsWithIgnoreCase(name, ":rw");
  if (writable || absl::EndsWithIgnoreCase(name, ":ro")) name.resize(name.size() - 3);
  if (name.empty())
    throw Error(EINVAL, "the share '{}' names no path; write PATH or PATH:rw", printable(text));
  if (name == "~" || name.starts_with("~/")) name.replace(0, 1, home_directory());
  if (access(name.c_str(), F_OK) != 0) {
    const int code = errno;
    const bool odd = name.starts_with('~') || name.find(':') != std::string::npos;
    throw Error(code, "cannot share {}: {}{}", printable(name), errno_text(code),
                odd ? "; write PATH or PATH:rw, where PATH may start with ~/" : "");
  }
  return {std::filesystem::absolute(name), writable};
}

}  // namespace wardfs::confine
