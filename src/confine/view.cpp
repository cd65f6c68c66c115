#include "view.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "etc.h"
#include "installation.h"
#include "wardfs/base/error.h"
#include "wardfs/base/file.h"
#include "wardfs/base/text.h"

namespace wardfs::confine {
namespace {

using Kind = Item::Kind;

// Where the sandbox has something of its own.
bool is_reserved(const Path& path) {
  return path == "/" || within(path, kWorkspace) || within(path, "/proc") ||
         (within(path, "/dev") && !within(path.parent_path(), "/dev/shm"));
}

bool shows_host(std::optional<Kind> kind) {
  return kind == Kind::host_read_only || kind == Kind::host_writable;
}

class ViewPlanner {
 public:
  explicit ViewPlanner(const Sandbox& sandbox) : sandbox_(&sandbox) {
    for (const Path& path : sandbox.hidden) hidden_.insert(trace(path).end);
  }

  View plan(const std::string& command) && {
    add_system();
    add_home();
    for (const Share& share : sandbox_->shares) add_share(share);
    add_workspace();
    add_installation(command);
    add_configuration();
    for (const Path& path : system_credentials()) {
      if (!view_.contains(path)) hidden_.insert(path);
    }
    for (const Path& path : hidden_) add_cover(path);
    for (const Link& link : links_) add_link(link);
    return std::move(view_);
  }

 private:
  // Where `path` really is. The symlinks on the way will be there inside, too.
  Path reach(const Path& path) {
    Route route = trace(path);
    links_.insert(links_.end(), route.links.begin(), route.links.end());
    return std::move(route.end);
  }

  // What is at `path` so far.
  [[nodiscard]] std::optional<Kind> kind_at(const Path& path) const {
    const auto item = view_.contains(path) ? view_.find(path) : item_around(view_, path);
    return item == view_.end() ? std::nullopt : std::optional(item->second.kind);
  }

  void add_system() {
    for (const std::string_view directory : kSystemDirectories) {
      if (present(directory)) offer(reach(directory), {Kind::host_read_only});
    }
    view_["/tmp"] = view_["/var/tmp"] = {Kind::scratch};
  }

  void add_home() {
    home_ = reach(home_directory());
    view_[home_] = sandbox_->home.empty() ? Item{Kind::scratch} : Item{Kind::home, trace(sandbox_->home).end};
  }

  void add_share(const Share& share) {
    const std::string name = printable(share.path.native());
    const Path real = reach(share.path);
    if (!present(real)) throw Error(ENOENT, "cannot share {}: {}", name, errno_text(ENOENT));
    if (is_reserved(real)) {
      throw Error(
          EINVAL,
          "cannot share {}: the sandbox has its own {}; share only the folders that the command needs", name,
          printable(real.native()));
    }
    for (const Path& path : credentials_under(real)) hidden_.insert(path);
    if (within_any(real, hidden_)) {
      throw Error(EACCES,
                  "cannot share {}: it holds credentials or wardfs's own files, which no command may see",
                  name);
    }
    view_[real] = {share.writable ? Kind::host_writable : Kind::host_read_only};
  }

  void add_workspace() {
    const Item workspace{Kind::workspace, trace(sandbox_->workspace).end};
    view_[kWorkspace] = workspace;
    for (const Path& alias : sandbox_->aliases) {
      const Path real = trace(alias).end;
      const bool is_system = real == "/etc" || real == "/tmp" || real == "/var" ||
                             (within_any(real, kSystemDirectories) && !may_hold_projects(real));
      if (is_reserved(real) || is_system || within(home_, real)) continue;
      if (shows_host(kind_at(real)) && type_of(real) != std::filesystem::file_type::directory) continue;
      if (view_.contains(real) && shows_host(kind_at(real))) {
        throw Error(EINVAL, "cannot share {}: the session appears there in its place",
                    printable(real.native()));
      }
      view_[reach(alias)] = workspace;
      replaced_.push_back(real);
    }
  }

  static bool may_hold_projects(const Path& path) {
    return within_any(path, std::array{"/usr/src", "/usr/local/src", "/usr/home"});
  }

  void add_installation(const std::string& command) {
    Installation installation = find_installation(command, replaced_);
    std::sort(installation.parts.begin(), installation.parts.end());
    for (const Path& part : installation.parts) offer(part, {Kind::host_read_only});
    links_.insert(links_.end(), installation.links.begin(), installation.links.end());
  }

  // Files are copied, which is several times quicker than mounting them.
  void add_configuration() {
    for (auto& [path, text] : generated_configuration(*sandbox_)) offer(path, {Kind::text, std::move(text)});
    for (const Path& path : harmless_configuration(sandbox_->network)) {
      const Path real = reach(path);
      const bool is_file = type_of(real) == std::filesystem::file_type::regular;
      offer(real, is_file ? Item{Kind::copy, real} : Item{Kind::host_read_only});
    }
  }

  // Adds what nobody asked for by name, unless its place is hidden or already taken care of.
  void offer(const Path& path, Item item) {
    const auto kind = kind_at(path);
    if (shows_host(kind) || kind == Kind::workspace || is_reserved(path) || within_any(path, hidden_)) return;
    view_.emplace(path, std::move(item));
  }

  void add_cover(const Path& path) {
    const auto kind = kind_at(path);
    if (!shows_host(kind)) return;
    if (!present(path)) {
      if (kind != Kind::host_writable || errno != ENOENT) return;
      make_private_directory(path.parent_path());
      Fd::open(path, O_WRONLY | O_CREAT);
    }
    view_[path] = {Kind::cover};
    // A mount point cannot be renamed. Otherwise the command could move a parent, and find the hidden path
    // uncovered under its new name in the next run.
    for (Path above = path.parent_path(); above != "/"; above = above.parent_path()) {
      if (kind_at(above) == Kind::host_writable) view_[above] = {Kind::host_writable};
    }
  }

  void add_link(const Link& link) {
    if (is_reserved(link.place)) return;
    const auto kind = kind_at(link.place);
    if (kind == Kind::home) {
      view_.emplace(link.place, Item{Kind::home_link, link.target});
    } else if (!kind || kind == Kind::scratch) {
      view_.emplace(link.place, Item{Kind::link, link.target});
    }
  }

  const Sandbox* sandbox_;
  Path home_;
  std::set<Path> hidden_;
  std::vector<Path> replaced_ = {kWorkspace};
  std::vector<Link> links_;
  View view_;
};

}  // namespace

View::const_iterator item_around(const View& view, const Path& path) {
  for (Path above = path.parent_path(); above != "/"; above = above.parent_path()) {
    if (const auto item = view.find(above); item != view.end()) return item;
  }
  return view.end();
}

View plan_view(const Sandbox& sandbox, const std::string& command) {
  return ViewPlanner(sandbox).plan(command);
}

}  // namespace wardfs::confine
