#pragma once

#include <memory>

#include "member.h"

struct archive;

namespace wardfs::transfer {

enum class Compression : uint8_t { none, gzip };

// Writes a tar in GNU format, which takes any bytes as names. Its files belong to user and group 0.
class TarWriter {
 public:
  TarWriter(Sink sink, Compression compression);
  ~TarWriter();

  void begin(const std::string& path, const tree::Inode& inode);
  void write(std::string_view bytes);
  // Without this the archive has no end.
  void finish();

 private:
  void check(int64_t result);

  Sink sink_;
  std::exception_ptr fault_;
  std::shared_ptr<archive> archive_;
};

}  // namespace wardfs::transfer
