#include "wardfs/fs/callers.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "wardfs/base/error.h"

namespace wardfs::fs {
namespace {

Fd open_in_proc(uint32_t pid, std::string_view file) {
  return Fd(open(fmt::format("/proc/{}/{}", pid, file).c_str(), O_RDONLY | O_CLOEXEC));
}

// Empty if the process has gone.
std::string_view start_of(const Fd& file, std::span<char> buffer) {
  return {buffer.data(),
          static_cast<size_t>(std::max<ssize_t>(0, pread(file.get(), buffer.data(), buffer.size(), 0)))};
}

// Docker, Podman and containerd all put the container's 64-digit id in its cgroup's path. The first is taken,
// since a container can name the cgroups beneath its own.
std::string_view container_in(std::string_view cgroups) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (size_t start = cgroups.find_first_of(kDigits); start != std::string_view::npos;) {
    const size_t end = std::min(cgroups.size(), cgroups.find_first_not_of(kDigits, start));
    if (end - start == 64) return cgroups.substr(start, 12);
    start = cgroups.find_first_of(kDigits, end);
  }
  return {};
}

}  // namespace

Callers::Known Callers::learn(uint32_t thread) {
  constexpr std::string_view kProcessLabel = "\nTgid:\t";
  std::array<char, 4096> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  Known known{.caller = {.pid = thread},
              .expires = std::chrono::steady_clock::now() + std::chrono::seconds(1)};
  const std::string_view status = start_of(open_in_proc(thread, "status"), buffer);
  if (const size_t label = status.find(kProcessLabel); label != std::string_view::npos) {
    std::from_chars(&status[label + kProcessLabel.size()], status.data() + status.size(), known.caller.pid);
  }
  known.caller.container = container_in(start_of(open_in_proc(thread, "cgroup"), buffer));
  known.name = open_in_proc(known.caller.pid, "comm");
  read_name(known);
  return known;
}

bool Callers::read_name(Known& known) {
  std::array<char, 64> buffer{};
  const std::string_view line = start_of(known.name, buffer);
  if (!line.empty()) known.caller.process = line.substr(0, line.size() - 1);
  return !line.empty();
}

const workspace::Caller& Callers::identify(uint32_t thread, uint32_t uid, uint32_t gid) {
  constexpr size_t kMostKnown = 32;
  // Less than a program needs to get from exec to its first call.
  constexpr auto kNameLasts = std::chrono::microseconds(100);
  if (known_.size() > kMostKnown) known_.clear();
  Known& known = known_[thread];
  if (const auto now = std::chrono::steady_clock::now(); now > known.name_expires) {
    if (now > known.expires || !read_name(known)) known = learn(thread);
    known.name_expires = now + kNameLasts;
  }
  known.caller.uid = uid;
  known.caller.gid = gid;
  return known.caller;
}

}  // namespace wardfs::fs
