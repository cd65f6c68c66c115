#include "wardfs/base/error.h"

#include <cstring>
#include <system_error>

#include "wardfs/base/codec.h"

namespace wardfs {

std::string errno_text(int code) { return std::generic_category().message(code); }

std::string_view errno_name(int code) {
  if (code == 0) return "ok";
  const char* name = strerrorname_np(code);
  return name != nullptr ? name : "EUNKNOWN";
}

void Decoder::malformed() { throw Error(EIO, "a stored record is malformed; run `wardfs check`"); }

}  // namespace wardfs
