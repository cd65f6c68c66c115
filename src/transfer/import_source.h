#pragma once

#include "host_tree.h"

namespace wardfs::transfer {

// A directory or regular file that the caller has named, open for reading.
struct ImportSource {
  ImportSource(const Job& job, const std::filesystem::path& named);

  std::filesystem::path path;
  Fd file;
  struct stat status {};
};

}  // namespace wardfs::transfer
