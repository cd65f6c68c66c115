#include "mount_points.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "wardfs/base/error.h"
#include "wardfs/base/file.h"
#include "wardfs/base/text.h"

namespace wardfs::confine {
namespace {

// A name in a session's directory, reached without following a symlink. Missing parents are made.
class Place {
 public:
  Place(const View::value_type& session, const Path& path)
      : in_home_(session.second.kind == Item::Kind::home),
        shown_(printable(path.native())),
        directory_(Fd::open(session.second.source, O_PATH | O_DIRECTORY)) {
    for (const Path& name : path.lexically_relative(session.first)) {
      if (!name_.empty()) descend();
      name_ = name;
    }
  }

  // Leaves nothing here but what a mount of that type can go on.
  void clear_for(mode_t type) const {
    const auto found = status();
    if (found && (found->st_mode & S_IFMT) != type) remove(*found);
  }

  void link_to(const Path& target) const {
    std::string current(PATH_MAX, '\0');
    const ssize_t size = readlinkat(directory_.get(), name_.c_str(), current.data(), current.size());
    if (size >= 0 && current.substr(0, static_cast<size_t>(size)) == target.native()) return;
    if (const auto found = status()) remove(*found);
    const bool made = symlinkat(target.c_str(), directory_.get(), name_.c_str()) == 0 || errno == EEXIST;
    must(made ? 0 : -1, "make the symlink {} in the session", shown_);
  }

 private:
  [[nodiscard]] std::optional<struct stat> status() const {
    struct stat found {};
    if (fstatat(directory_.get(), name_.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
    return found;
  }

  // Takes only what an earlier run may have put here: a symlink, or an empty mount point.
  void remove(const struct stat& found) const {
    const bool is_directory = S_ISDIR(found.st_mode);
    const bool is_spare = in_home_ && (S_ISLNK(found.st_mode) || is_directory || found.st_size == 0);
    if (is_spare && unlinkat(directory_.get(), name_.c_str(), is_directory ? AT_REMOVEDIR : 0) == 0) return;
    throw Error(EEXIST,
                "cannot show the host's {}: the session's own '{}' is in the way; move that in another run",
                shown_, printable(name_.native()));
  }

  void descend() {
    clear_for(S_IFDIR);
    const bool made = status() || mkdirat(directory_.get(), name_.c_str(), 0755) == 0 || errno == EEXIST;
    const int opened =
        made ? openat(directory_.get(), name_.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    directory_ = Fd(must(opened, "make a place for {} in the session", shown_));
  }

  bool in_home_;
  std::string shown_;
  Fd directory_;
  Path name_;
};

// A session keeps no symlink that leads out of it. So one whose target is outside the home goes by way of a
// second symlink, in a directory that is mounted in the home but kept in memory.
Path target_inside_home(View& view, const Path& home, const Link& link) {
  Path target = (link.place.parent_path() / link.target).lexically_normal();
  if (!within(target, home)) {
    const Path detours = home / ".wardfs-links";
    const Path detour = detours / link.place.lexically_relative(home);
    view[detours] = {Item::Kind::scratch};
    view[detour] = {Item::Kind::link, target};
    target = detour;
  }
  return target.lexically_relative(link.place.parent_path());
}

}  // namespace

void prepare_mount_points(View& view) {
  for (const auto& [path, item] : View(view)) {
    if (item.kind != Item::Kind::home_link) continue;
    const auto home = item_around(view, path);
    Place(*home, path).link_to(target_inside_home(view, home->first, {path, item.source}));
    view.erase(path);
  }
  for (const auto& [path, item] : view) {
    const auto around = item_around(view, path);
    if (around == view.end()) continue;
    if (around->second.kind != Item::Kind::home && around->second.kind != Item::Kind::workspace) continue;
    const bool is_directory = item.kind == Item::Kind::workspace || item.kind == Item::Kind::scratch ||
                              type_of(path) == std::filesystem::file_type::directory;
    Place(*around, path).clear_for(is_directory ? S_IFDIR : S_IFREG);
  }
}

}  // namespace wardfs::confine
