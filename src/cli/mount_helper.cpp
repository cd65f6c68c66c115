#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include <set>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>

#include "deploy_commands.h"
#include "output.h"
#include "wardfs/base/process.h"
#include "wardfs/server/options.h"

// What mount(8) runs for the type wardfs: NAME DIR [-sfnv] [-o OPTIONS] [-t TYPE].
namespace wardfs::cli {
namespace {

struct MountOrder {
  Request request{"mount"};
  bool no_exec = false;
  bool fake = false;
};

// These are for mount(8) and systemd, or ask for what a wardfs mount always or never has.
bool is_moot_option(const std::string& name, const std::string& value) {
  static const std::set<std::string> moot = absl::StrSplit(
      " defaults auto noauto nofail -netdev comment user nouser users group async dev nodev suid nosuid "
      "atime "
      "noatime diratime nodiratime relatime norelatime strictatime lazytime nolazytime silent loud "
      "allow-other "
      "default-permissions",
      ' ');
  return moot.contains(name) || name.starts_with("x-") || (name == "owner" && value.empty());
}

void take_mount_option(MountOrder& order, const std::string& option) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(option, absl::MaxSplits('=', 1));
  const std::string name = server::option_name(parts.first);
  if (name == "ro" || name == "rw") {
    // mount(8) puts "rw" first, unless it was given "ro".
    if (name == "ro") order.request.set("read-only", "true");
  } else if (name == "exec" || name == "noexec") {
    order.no_exec = name == "noexec";
  } else if (!is_moot_option(name, parts.second)) {
    server::take_option(order.request, name, parts.second, {"seal", "store", "key-file", "config"});
  }
}

// -s asks that unknown options be ignored, and is not obeyed: a misspelt "policy" must not pass.
MountOrder read_order(const std::vector<std::string>& words) {
  MountOrder order;
  if (read_file("/proc/self/cgroup", 1U << 16U).find(".mount\n") != std::string::npos)
    order.request.set("seal", "true");
  std::vector<std::string> operands;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "-o" && word + 1 != words.end()) {
      for (const absl::string_view option : absl::StrSplit(*++word, ','))
        take_mount_option(order, std::string(option));
    } else if (*word == "-t" && word + 1 != words.end()) {
      ++word;
    } else if (word->starts_with('-') && word->find_first_not_of("sfnv", 1) == std::string::npos) {
      order.fake = order.fake || word->find('f') != std::string::npos;
    } else {
      operands.push_back(*word);
    }
  }
  if (operands.size() != 2) throw UsageError(EINVAL, "the mount helper takes NAME DIR [-sfnv] [-o OPTIONS]");
  if (order.no_exec && geteuid() != 0)
    throw Error(EPERM, "only root can mount with noexec, which `user` implies; add the option exec");
  order.request.set("name", operands[0]);
  order.request.set("dir", absolute_path(operands[1]));
  return order;
}

config::Locations locations_of(config::Locations locations, const Request& request) {
  if (request.has("store")) locations.store = request.get("store");
  if (request.has("key-file")) locations.key_file = request.get("key-file");
  if (request.has("config")) locations.config_file = request.get("config");
  locations.config_is_named = locations.config_is_named || request.has("config");
  return locations;
}

// A server that the helper started itself would live in the mount unit, without the service's key or
// watchdog.
void start_service_for(Client& client) {
  if (client.locations().store != "/var/lib/wardfs" || !std::filesystem::exists("/run/systemd/system") ||
      client.find_server())
    return;
  if (Child({"/bin/systemctl", "start", "wardfs.service"}, environ,
            {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
          .wait() != 0)
    throw Error(EIO, "wardfs.service did not start; see `journalctl -u wardfs`");
}

// Makes the bare directory immutable, so that not even root can write there while nothing is mounted.
void seal_point(const std::filesystem::path& point) {
  if (!std::filesystem::is_empty(point)) return;  // The server will refuse it.
  const Fd directory = Fd::open(point, O_RDONLY | O_DIRECTORY);
  int flags = 0;
  ioctl(directory.get(), FS_IOC_GETFLAGS, &flags);
  flags |= FS_IMMUTABLE_FL;
  if (ioctl(directory.get(), FS_IOC_SETFLAGS, &flags) < 0) {
    say(fmt::format("cannot seal {}: {}; while nothing is mounted there, it can be written to in the clear",
                    point.native(), errno_text(errno)));
  }
}

// Until an automount is done, the kernel holds whoever touches its point, except systemd's process group.
// The helper is in that group and the server is not. So the server mounts elsewhere, and the helper binds
// that.
void mount_on_autofs(Client& client, Request request) {
  const std::string point = std::filesystem::canonical(request.get("dir"));
  const std::string stage = fmt::format("/run/wardfs-automount.{}", getpid());
  const absl::Cleanup remove_stage = [&] {
    umount2(stage.c_str(), MNT_DETACH);
    rmdir(stage.c_str());
  };
  request.set("dir", stage);
  client.call(request);
  must(mount(stage.c_str(), point.c_str(), nullptr, MS_BIND, nullptr), "mount at {}", point);
  client.call({"mount moved", {{"name", {request.get("name")}}, {"from", {stage}}, {"to", {point}}}});
}

int mount_as_helper(Client& default_client, const Request& arguments) {
  const MountOrder order = read_order(arguments.all("arguments"));
  if (order.fake) return kDone;
  const std::string point = order.request.get("dir");
  std::error_code for_the_server_to_report;
  std::filesystem::create_directories(point, for_the_server_to_report);
  struct statfs beneath {};
  if (statfs(point.c_str(), &beneath) < 0)
    beneath.f_type = FUSE_SUPER_MAGIC;  // A dead mount, for the server to clear.
  if (order.request.has("seal") && beneath.f_type != AUTOFS_SUPER_MAGIC && beneath.f_type != FUSE_SUPER_MAGIC)
    seal_point(point);
  Client client(locations_of(default_client.locations(), order.request));
  start_service_for(client);
  if (beneath.f_type == AUTOFS_SUPER_MAGIC) {
    mount_on_autofs(client, order.request);
  } else {
    client.call(order.request);
  }
  if (order.no_exec) {
    must(mount(nullptr, point.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_NOEXEC | MS_NOSUID | MS_NODEV,
               nullptr),
         "make {} noexec", point);
  }
  return kDone;
}

}  // namespace

void add_mount_helper_command(CommandLine& line) {
  line.add("mount-helper", "Mount a session for mount(8), an fstab line or a mount unit",
           "mount -t wardfs agent-1 /mnt/agent-1 -o policy=/etc/wardfs/agent.yaml")
      .add(Command::Form::rest, "arguments", {}, "NAME DIR [-o OPTIONS], as mount(8) passes them")
      .action = mount_as_helper;
}

}  // namespace wardfs::cli
