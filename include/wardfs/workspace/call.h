#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "wardfs/audit/record.h"
#include "wardfs/tree/tree.h"

// What goes into a workspace's calls, and what comes out.
namespace wardfs::workspace {

using tree::InodeId;

// Never reused within a session.
enum class HandleId : uint64_t { none = 0 };

// An expected failure. `rule` names what in the policy refused the call, if anything did.
struct Refusal {
  int code = 0;
  std::string rule;
};

struct Done {
  static void fields(auto& /*self*/, auto& /*codec*/) {}
};

template <typename T>
class [[nodiscard]] Result {
 public:
  using Value = T;
  Result(T value) : outcome_(std::move(value)) {}            // NOLINT(google-explicit-constructor)
  Result(Refusal refusal) : outcome_(std::move(refusal)) {}  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return outcome_.index() == 0; }
  const T& operator*() const { return std::get<T>(outcome_); }
  const T* operator->() const { return &**this; }
  [[nodiscard]] const Refusal& refusal() const { return std::get<Refusal>(outcome_); }

 private:
  std::variant<T, Refusal> outcome_;
};

struct Caller {
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint32_t pid = 0;
  std::string process;
  std::string container;

  static void fields(auto& self, auto& codec) {
    codec(self.uid, self.gid, self.pid, self.process, self.container);
  }
};

inline void attribute(audit::Record& record, const Caller& caller) {
  record.uid = caller.uid;
  record.gid = caller.gid;
  record.pid = caller.pid;
  record.process = caller.process;
  record.container = caller.container;
}

// Names a request that may be presented again after a crash. It then gets its first answer, and is not
// applied twice. A slot holds one request at a time.
struct Ticket {
  uint64_t unique = 0;
  uint32_t slot = 0;

  static void fields(auto& self, auto& codec) { codec(self.unique, self.slot); }
};

struct Call {
  // Null where the kernel does not say. The call then counts as that of whoever opened its handle.
  const Caller* caller = nullptr;
  Ticket ticket;
  // Set if the store's owner makes the call, as part of this command, under whose name it is recorded.
  // Path rules do not hold the owner back; quotas and the symlink rule do.
  std::optional<audit::Op> command;
};

struct Attributes {
  InodeId id{};
  uint32_t mode = 0;
  uint64_t links = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t size = 0;
  uint64_t device = 0;
  Time atime;
  Time mtime;
  Time ctime;

  static void fields(auto& self, auto& codec) {
    codec(self.id, self.mode, self.links, self.uid, self.gid, self.size, self.device, self.atime, self.mtime,
          self.ctime);
  }
};

struct AttributeChanges {
  std::optional<uint32_t> mode;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  std::optional<uint64_t> size;
  std::optional<Time> atime;
  std::optional<Time> mtime;
  bool touches = false;  // The times are the present, not the caller's choice.
  bool drops_set_id = false;
};

// A name in a directory.
struct At {
  InodeId directory{};
  std::string_view name;
};

struct NewInode {
  uint32_t mode = 0;
  uint64_t device = 0;
  std::string_view target;
};

enum class RenameMode : uint8_t { replace, no_replace, exchange, unsupported };
enum class XattrMode : uint8_t { any, create, replace };
enum class Seek : uint8_t { data, hole };

struct OpenMode {
  audit::OpenAccess access = audit::OpenAccess::read;
  bool truncates = false;
  bool drops_set_id = false;
};

struct Opened {
  HandleId handle{};
  Attributes attributes;
  bool restricted = false;  // A rule limits how it may change, so no cache may stand in for it.
  bool shared = false;      // Another handle is open on it.

  static void fields(auto& self, auto& codec) {
    codec(self.handle, self.attributes, self.restricted, self.shared);
  }
};

struct Write {
  uint64_t offset = 0;
  std::string_view data;
  bool from_mapping = false;  // Its writer has been told that it succeeded.
  bool drops_set_id = false;
};

struct Written {
  uint64_t bytes = 0;
  bool changed_mode = false;
  bool shared = false;  // Another handle is open on the file, or was at some time since this one opened.

  static void fields(auto& self, auto& codec) { codec(self.bytes, self.changed_mode, self.shared); }
};

struct Allocation {
  uint64_t offset = 0;
  uint64_t size = 0;
  bool zeroes = false;
  bool keeps_size = false;
};

// A place in an open file.
struct Spot {
  HandleId handle{};
  uint64_t offset = 0;
};

struct Capacity {
  tree::Usage used;
  tree::Usage limit;
};

// Something that the owner puts at a name, whole and at once.
struct Arrival {
  struct Draft {
    HandleId handle{};
  };
  struct HardLink {
    InodeId to{};
  };
  struct Copy {
    const tree::Tree* source = nullptr;
    tree::File file;
  };

  // A regular file's bytes, a symlink's target as typed, or nothing for the other types; a file from
  // `tmpfile`; an inode of this tree; or an inode of another, whose chunks it shares.
  std::variant<std::string_view, Draft, HardLink, Copy> body;
  // A hard link ignores the rest.
  uint32_t mode = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  Time mtime;
  std::map<std::string, std::string> xattrs;
  std::string_view sha256;
};

// Something that the kernel may have cached, and that has changed behind its back.
struct Stale {
  InodeId inode{};
  std::string name;  // If not empty, this entry of that directory; otherwise its attributes and contents.

  static void fields(auto& self, auto& codec) { codec(self.inode, self.name); }
};

// The kernel that has a workspace mounted. Its calls wait for requests to be answered, so they are made with
// no lock held.
class Kernel {
 public:
  virtual ~Kernel() = default;
  // Dirty mapped pages are written back before they are dropped.
  virtual void invalidate(const std::vector<Stale>& stale) = 0;
  virtual void invalidate_missing_names() = 0;
};

}  // namespace wardfs::workspace
