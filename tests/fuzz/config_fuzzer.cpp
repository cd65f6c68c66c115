#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "wardfs/base/error.h"
#include "wardfs/config/config.h"

// Any bytes are either refused with their place, or give a configuration with usable values.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const auto config = wardfs::config::parse({reinterpret_cast<const char*>(data), size}, "fuzz");
    if (config.retention.count() <= 0 || (config.docker_socket && !config.docker_socket->is_absolute())) {
      std::abort();
    }
  } catch (const wardfs::Error& error) {
    if (error.code() != EINVAL || !std::string_view(error.what()).starts_with("fuzz:")) std::abort();
  }
  return 0;
}
