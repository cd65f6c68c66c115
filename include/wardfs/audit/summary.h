#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "wardfs/audit/record.h"

namespace wardfs::audit {

// Who acted: all processes of one name in one container, or on the host.
struct Actor {
  std::string process;
  std::string container;

  friend auto operator<=>(const Actor&, const Actor&) = default;
};

// The records about one thing.
struct Tally {
  uint64_t count = 0;
  std::set<Op> ops;
  std::set<const Actor*> by;  // Owned by the Summary; in no useful order.
};

struct Refusal {
  std::string rule;
  std::string path;
  bool enforced = true;  // False: it was let through, under `enforce: false`.

  friend auto operator<=>(const Refusal&, const Refusal&) = default;
};

// What a log's records come to: what was read, changed and refused, and by whom. Its memory grows with the
// number of different paths, not of records.
class Summary {
 public:
  using Paths = std::map<std::string, Tally, std::less<>>;
  struct Activity {
    uint64_t records = 0;
    uint64_t reads = 0;
    uint64_t changes = 0;
    uint64_t refusals = 0;
  };

  Summary() = default;
  Summary(Summary&&) = default;
  Summary& operator=(Summary&&) = default;

  void add(const Record& record);

  [[nodiscard]] uint64_t records() const { return records_; }
  [[nodiscard]] Time earliest() const { return earliest_; }
  [[nodiscard]] Time latest() const { return latest_; }
  // Files that were opened for reading.
  [[nodiscard]] const Paths& read() const { return read_; }
  // Both names of a rename or link count as changed, and only the destination of a copy.
  [[nodiscard]] const Paths& changed() const { return changed_; }
  // Each "host:port" that was reached.
  [[nodiscard]] const Paths& connected() const { return connected_; }
  [[nodiscard]] const std::map<Refusal, Tally>& refused() const { return refused_; }
  [[nodiscard]] const std::map<Actor, Activity>& actors() const { return actors_; }

  // For people: lines, with at most `limit` entries under each heading, the most frequent ones.
  [[nodiscard]] std::string text(size_t limit = 20) const;
  // One object on one line, with nothing left out.
  [[nodiscard]] std::string json() const;

 private:
  std::pair<const Actor, Activity>& actor_of(const Record& record);

  uint64_t records_ = 0;
  Time earliest_;
  Time latest_;
  Paths read_;
  Paths changed_;
  Paths connected_;
  std::map<Refusal, Tally> refused_;
  std::map<Actor, Activity> actors_;
  std::pair<const Actor, Activity>* last_actor_ = nullptr;
};

}  // namespace wardfs::audit
