#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "wardfs/base/chore.h"
#include "wardfs/store/store.h"
#include "wardfs/tree/walk.h"
#include "wardfs/workspace/activity.h"
#include "wardfs/workspace/workspace.h"

namespace wardfs::workspace {

struct Owner {
  uint32_t uid = 0;
  uint32_t gid = 0;

  static void fields(auto& self, auto& codec) { codec(self.uid, self.gid); }
};

struct NewSession {
  std::string name;
  Owner owner;
  std::string policy;
  Labels labels;
  std::optional<Time> expires;
};

// The log of a session that exists or was removed.
struct SessionLog {
  std::string name;
  Labels labels;
  Time created;
  std::optional<Time> removed;
  uint64_t records = 0;
  audit::LogView view;
};

// The caller of what the server does of its own accord.
Caller this_process();

struct Problem {
  std::string session;  // With "@TAG" for a snapshot.
  std::string path;
  std::string problem;
};

// The companion session that holds the home directory of a session's runs. It is removed with the session.
inline std::string home_of(std::string_view session) { return std::string(session) + "+home"; }
inline bool is_home(std::string_view name) { return name.ends_with(home_of("")); }

// Throws EINVAL unless `name` is fit for a session or a tag, which `what` says.
void check_name(std::string_view name, std::string_view what);

// The tag of that name. Throws ENOENT if there is none.
const Tag& find_tag(const Settings& settings, std::string_view session, std::string_view tag);

// All the sessions of a store, and their upkeep in the background. Thread-safe. Failure throws.
class Sessions {
 public:
  Sessions(store::Store& store, std::chrono::seconds retention, Counting counting = Counting::off);
  // Syncs every journal.
  ~Sessions();

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool exists(const std::string& name) const;
  // A workspace is closed some time after its last user lets go of it.
  [[nodiscard]] std::shared_ptr<Workspace> open(const std::string& name);
  [[nodiscard]] Status status(const std::string& name);
  [[nodiscard]] std::vector<Status> statuses();
  // Of each session that has been open since the start, if counting is on.
  [[nodiscard]] std::map<std::string, Activity> activities() const;
  [[nodiscard]] Collections collections() const;

  std::shared_ptr<Workspace> create(const Caller& caller, const NewSession& session);
  // An empty `tag` forks the tree as it is now.
  std::shared_ptr<Workspace> fork(const Caller& caller, const std::string& name, const std::string& tag,
                                  const std::string& new_name);
  // Refuses a session that is in use. Its log stays for the retention period.
  void remove(const Caller& caller, const std::string& name);

  [[nodiscard]] const audit::Logs& logs() const;
  // The log of the session of that name or, if there is none, of the last removed one. With no name: all
  // logs, the oldest first. `seen` says how many records of a log the caller has had already.
  [[nodiscard]] std::vector<SessionLog> logs_of(const std::string& name,
                                                const std::function<uint64_t(uint64_t log)>& seen);
  void for_each_removed(const std::function<void(const Remains&)>& visit) const;

  // Checkpoints every open session that it can.
  void store_all();
  // Stores every session, expires what is past its retention and collects garbage. Returns the bytes freed.
  uint64_t collect();
  // With `cut`, a journal that is damaged is cut at the damage, which loses what came after.
  [[nodiscard]] std::vector<Problem> check(tree::Depth depth, store::Journal::OnDamage on_damage);

 private:
  [[nodiscard]] std::shared_ptr<Workspace> open(const std::string& name, store::Journal::OnDamage on_damage);
  [[nodiscard]] std::shared_ptr<Workspace> find_open(const std::string& name) const;
  [[nodiscard]] std::vector<std::shared_ptr<Workspace>> all_open() const;
  std::shared_ptr<Workspace> add(SessionRecord record, const Caller& caller, audit::Record first,
                                 const std::function<tree::Snapshot(store::Blobs::Writer&)>& make_tree);
  [[nodiscard]] Status status(SessionRecord record) const;
  void recover();
  void sync_all();
  void checkpoint_those_due();
  void collect_if_worthwhile();
  uint64_t collect(store::Blobs::Effort effort);
  void expire();

  const std::chrono::seconds retention_;
  std::unique_ptr<Context> context_;
  std::mutex naming_mutex_;  // Held while a name is being taken or given up.
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Workspace>> open_;
  Chore syncing_;
  Chore checkpointing_;
  Chore collecting_;
  Chore expiring_;
};

}  // namespace wardfs::workspace
