#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "wardfs/base/file.h"
#include "wardfs/store/crypto.h"

namespace wardfs::store {

// One preallocated file of a journal, under a key derived from its salt:
//
//   salt (16) | mark: offset (4), tag (16) | frames
//   frame:  size * 2 + is_data (4) | ciphertext | tag (16)
//
// A frame's nonce is its offset, so frames cannot be moved. The first frame is the header. Only the process
// that made a file appends to it, so no nonce is used twice. An entry also authenticates the offset of the
// entry before it, so that none can be passed off as data and skipped.
class JournalFile {
 public:
  static constexpr size_t kFrameOverhead = sizeof(uint32_t) + Cipher::kTagSize;

  static std::shared_ptr<JournalFile> create(const std::filesystem::path& path, const Sealer& sealer,
                                             size_t size);
  static std::shared_ptr<JournalFile> open(const std::filesystem::path& path, const Sealer& sealer);
  JournalFile(std::filesystem::path path, Fd fd, const Salt& salt, const Sealer& sealer);

  // Visits entries until `visit` returns false or a frame is not whole, and sets `end`.
  void replay(const std::function<bool(std::string_view)>& visit);

  [[nodiscard]] bool fits(size_t bytes) const {
    return end_ + kFrameOverhead + bytes <= mapping_.bytes().size();
  }
  // Returns the frame's offset.
  uint32_t append(std::string_view bytes, bool is_data);
  void prepare();
  void stop_appending() { mapping_ = {}; }

  // These three are thread-safe.
  void read(uint32_t offset, std::span<char> out) const;
  void sync();
  void mark();

  // How far the file is known to have been on disk.
  [[nodiscard]] uint32_t marked() const { return marked_; }
  [[nodiscard]] uint32_t end() const { return end_; }
  // Names this file as it ends, for the header of the next.
  [[nodiscard]] std::string ending() const;

 private:
  [[nodiscard]] std::string context_of(std::string_view word, bool is_data) const;

  const std::filesystem::path path_;
  const Fd fd_;
  const Salt salt_;
  const Key key_;
  Cipher cipher_;
  Mapping mapping_;
  std::atomic<uint32_t> end_;
  uint32_t last_entry_ = 0;
  uint32_t flushed_ = 0;
  size_t prepared_ = 0;
  std::atomic<uint32_t> small_syncs_ = 0;

  std::mutex sync_mutex_;
  uint32_t synced_ = 0;
  uint32_t marked_ = 0;
  int sync_error_ = 0;
};

}  // namespace wardfs::store
