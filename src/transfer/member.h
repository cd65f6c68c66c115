#pragma once

#include <sys/stat.h>

#include <functional>
#include <span>
#include <string>

#include "wardfs/base/error.h"
#include "wardfs/transfer/job.h"

namespace wardfs::transfer {

// The mode bits that cross between host and session.
inline constexpr uint32_t kCarriedBits = S_ISVTX | ACCESSPERMS;
inline constexpr size_t kBlockSize = size_t{1} << 20U;

// One file on the host could not be read. The others may be.
class Unreadable : public Error {
 public:
  explicit Unreadable(int code) : Error(code, "{}", errno_text(code)) {}
};

// Fills the buffer, unless the file ends first.
using Reader = std::function<size_t(std::span<char>)>;

// Something in a host directory or an archive.
struct Member {
  std::string path;
  uint32_t mode = 0;
  uint64_t size = 0;  // As announced; the reader has the last word.
  Time mtime;
  std::optional<Time> ctime;
  std::string target;  // Of a symlink; or the path of the member that this is a hard link to.
  bool is_hard_link = false;
  std::function<Reader()> open;  // An archive's member opens only once.

  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_file() const { return S_ISREG(mode); }
  [[nodiscard]] bool is_symlink() const { return S_ISLNK(mode); }
};

// A member that holds these bytes.
Member member_of(std::string path, std::string bytes);

// Gives a file's bytes in blocks, until `visit` returns false.
void read_blocks(const tree::Tree& tree, const tree::File& file,
                 absl::FunctionRef<bool(std::string_view)> visit);
// The first `limit` bytes of the regular file at `path`, or nothing.
std::string head_of(const tree::Tree& tree, std::string_view path, size_t limit);
std::string head_of(const Member& member, size_t limit);

// Whether type, carried mode bits and contents agree. `root` is the host directory that the member is from.
bool matches(const Member& member, const std::filesystem::path& root, const tree::Tree& tree,
             const tree::File& file);

// Visits a tar's or zip's members; those that climb out go to `outcome`. Throws EDQUOT once they add up to
// more than `quota`, whether or not they are read.
void read_archive(int input, std::string_view name, const policy::Quota& quota, Outcome& outcome,
                  const std::function<void(Member&)>& visit);

}  // namespace wardfs::transfer
