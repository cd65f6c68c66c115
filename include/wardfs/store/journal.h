#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wardfs/base/file.h"
#include "wardfs/store/crypto.h"
#include "wardfs/store/room.h"

namespace wardfs::store {

class JournalFile;

// A sealed, append-only sequence of entries, and of data that the entries refer to, in numbered files.
// What was appended survives the death of the process at once, and power loss after `sync`.
//
// The owner makes one call at a time of `append_*`, `prepare`, `position` and `rotate`. The rest is
// thread-safe.
class Journal {
 public:
  // Grows with each append.
  enum class Position : uint64_t {};

  // Appended data. It stays readable after the journal has discarded it.
  class Data {
   public:
    // `out` has the size that was appended. Throws EIO if the data is damaged.
    void read(std::span<char> out) const;

   private:
    friend class Journal;
    std::shared_ptr<const JournalFile> file_;
    uint32_t offset_ = 0;
  };

  enum class OnDamage : uint8_t { refuse, cut };

  Journal(std::filesystem::path directory, uint64_t id, const Sealer& sealer, Room& room);
  ~Journal();

  // Call once, first. Visits the entries from file `first` on. A tail that power loss tore is dropped; damage
  // to what was known to be on disk throws EIO, unless told to cut the journal there.
  void replay(uint64_t first, OnDamage on_damage, const std::function<void(std::string_view)>& visit);

  // These throw ENOSPC, having appended nothing, if the disk has no room for the need.
  void append_entry(std::string_view entry, Need need);
  Position append_data(std::string_view data, Need need);

  // Takes the page faults of the next few appends now.
  void prepare();

  // Later than all that was appended, and no later than what comes next.
  [[nodiscard]] Position position() const;
  [[nodiscard]] Data data_at(Position position) const;
  // Bytes appended since the last `rotate`.
  [[nodiscard]] uint64_t recent_bytes() const { return recent_bytes_; }
  // Whether an ordinary append may soon be refused.
  [[nodiscard]] bool is_short_of_room() const;

  void sync();
  // Syncs, and notes in the files how far they are on disk, so that `replay` can tell damage from a torn
  // tail.
  void sync_and_mark();

  // Ends the current file, and returns the number of the next.
  uint64_t rotate();
  void discard_before(uint64_t number);

  // The ids of the journals that have files in `directory`.
  static std::set<uint64_t> list(const std::filesystem::path& directory);
  static void remove(const std::filesystem::path& directory, uint64_t id);

 private:
  Position append(std::string_view bytes, bool is_data, Need need);
  void start_file(size_t at_least, Need need);
  // All that checkpoints have yet to store, one that is under way or has failed included.
  [[nodiscard]] uint64_t held_bytes() const;
  [[nodiscard]] std::filesystem::path path_of(uint64_t number) const;
  [[nodiscard]] std::vector<std::shared_ptr<JournalFile>> files() const;

  const std::filesystem::path directory_;
  const uint64_t id_;
  const Sealer* sealer_;
  Room* room_;

  std::shared_ptr<JournalFile> current_;
  bool current_is_reserve_ = false;
  bool roomy_ = false;       // When the current file was started, the disk had room for several more.
  std::string predecessor_;  // What the next file's header says of the one before it.
  uint64_t next_number_ = 0;
  uint64_t recent_bytes_ = 0;

  mutable std::mutex files_mutex_;
  std::map<uint64_t, std::shared_ptr<JournalFile>> files_;
};

}  // namespace wardfs::store
