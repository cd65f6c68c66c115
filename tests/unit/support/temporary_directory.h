#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "wardfs/base/error.h"

namespace wardfs::test {

class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string pattern = std::filesystem::temp_directory_path() / "wardfs-test-XXXXXX";
    must(mkdtemp(pattern.data()) == nullptr ? -1 : 0, "make {}", pattern);
    path_ = pattern;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace wardfs::test
