#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "wardfs/store/records.h"
#include "wardfs/store/room.h"
#include "wardfs/workspace/call.h"
#include "wardfs/workspace/settings.h"

namespace wardfs::workspace {

struct OpenFile {
  InodeId inode{};
  audit::OpenAccess access{};
  Caller opener;

  static void fields(auto& self, auto& codec) { codec(self.inode, self.access, self.opener); }
};

// What a slot's last request got.
struct Answer {
  uint64_t unique = 0;
  int error = 0;
  std::string reply;

  static void fields(auto& self, auto& codec) { codec(self.unique, self.error, self.reply); }
};

// A session as of its last checkpoint. Its journal, from `first_journal_file` on, holds the rest.
struct SessionRecord {
  uint64_t id = 0;
  std::string name;
  Settings settings;
  tree::Snapshot tree;
  InodeId last_inode{};
  audit::Head log;
  uint64_t first_journal_file = 0;
  HandleId last_handle{};
  std::map<HandleId, OpenFile> handles;
  std::map<uint32_t, Answer> answers;

  static void fields(auto& self, auto& codec) {
    codec(self.id, self.name, self.settings, self.tree, self.last_inode, self.log, self.first_journal_file,
          self.last_handle, self.handles, self.answers);
  }
};

Error no_such_session(std::string_view name);

// The stored list of sessions. Its root record names the version of each session's record, so that none can
// be dropped or rolled back alone. Changes are durable when they return. Thread-safe.
class Catalog {
 public:
  Catalog(store::Records& records, store::Room& room);

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::optional<uint64_t> id_of(const std::string& name) const;
  // Throws ENOENT if there is no such session.
  [[nodiscard]] SessionRecord load(const std::string& name) const;
  // All of them, as of one moment.
  [[nodiscard]] std::vector<SessionRecord> load_all() const;

  // These commit `batch` along with their own change. `garbage` is roughly how many bytes it leaves unused.
  void save(const SessionRecord& record, store::Records::Batch batch, uint64_t garbage);
  void remove(const Remains& remains, store::Records::Batch batch, uint64_t garbage);

  void for_each_removed(const std::function<void(const Remains&)>& visit) const;
  void forget_removed(const std::vector<uint64_t>& ids);

  [[nodiscard]] uint64_t garbage() const;
  void collected(uint64_t garbage);

 private:
  struct Listing {
    uint64_t id = 0;
    uint64_t version = 0;
    static void fields(auto& self, auto& codec) { codec(self.id, self.version); }
  };
  struct Root {
    std::map<std::string, Listing> sessions;
    uint64_t garbage = 0;
    static void fields(auto& self, auto& codec) { codec(self.sessions, self.garbage); }
  };
  [[nodiscard]] SessionRecord read(const std::string& name, Listing listing) const;
  void commit(store::Records::Batch batch, const std::function<void(Root&, store::Records::Batch&)>& change);

  store::Records* records_;
  store::Room* room_;
  mutable std::mutex mutex_;
  Root root_;
};

}  // namespace wardfs::workspace
