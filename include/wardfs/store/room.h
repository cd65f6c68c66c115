#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>

#include "wardfs/base/file.h"

namespace wardfs::store {

enum class Need : uint8_t {
  ordinary,   // It makes the store grow, and is the first to be refused.
  essential,  // It is part of getting out of a full disk, or was already promised.
};

// The room left on the store's disk. A file of ballast holds some in reserve. Thread-safe.
class Room {
 public:
  explicit Room(const std::filesystem::path& ballast);

  // Whether `bytes` can be written with the whole reserve left intact.
  [[nodiscard]] bool has(uint64_t bytes);
  // An ordinary need throws ENOSPC unless `has`. An essential one gives up ballast instead.
  void claim(uint64_t bytes, Need need);

 private:
  [[nodiscard]] uint64_t available() const;

  std::mutex mutex_;
  Fd ballast_;
  uint64_t wanted_;
  uint64_t held_;
};

}  // namespace wardfs::store
