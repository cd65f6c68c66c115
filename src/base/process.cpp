#include "wardfs/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "wardfs/base/error.h"
#include "wardfs/base/handle.h"

namespace wardfs {
namespace {

// Goes by way of numbers above all that are involved, so that no move overwrites the source of a later one.
void renumber(posix_spawn_file_actions_t& actions, const std::vector<int>& descriptors) {
  const int count = static_cast<int>(descriptors.size());
  const int spare = std::max(count, *std::max_element(descriptors.begin(), descriptors.end()) + 1);
  int next = spare;
  for (const int fd : descriptors) {
    errno = posix_spawn_file_actions_adddup2(&actions, fd, next++);
    must(-errno, "pass on {} descriptors", count);
  }
  for (int fd = 0; fd < count; ++fd) posix_spawn_file_actions_adddup2(&actions, spare + fd, fd);
  posix_spawn_file_actions_addclosefrom_np(&actions, count);
}

pid_t spawn(const std::string& program, std::vector<std::string> arguments, char* const* environment,
            const std::vector<int>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const Handle<posix_spawn_file_actions_t, posix_spawn_file_actions_destroy> actions_owner(&actions);
  renumber(actions, descriptors);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const Handle<posix_spawnattr_t, posix_spawnattr_destroy> attributes_owner(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> argv(arguments.size() + 1);
  std::transform(arguments.begin(), arguments.end(), argv.begin(),
                 [](std::string& word) { return word.data(); });
  // If our own parent left SIGCHLD ignored, the kernel would throw the exit status away.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  pid_t pid = 0;
  errno = posix_spawnp(&pid, program.c_str(), &actions, &attributes, argv.data(), environment);
  must(-errno, "start {}", program);
  return pid;
}

}  // namespace

Pipe make_pipe(int flags) {
  std::array<int, 2> ends{};
  must(pipe2(ends.data(), O_CLOEXEC | flags), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd file_of(std::string_view bytes) {
  Fd file = Fd::in_memory("wardfs", 0);
  write_fully_at(file.get(), bytes, 0);
  return file;
}

std::string contents_of(const Fd& file) {
  std::string bytes(size_t{64} << 10U, '\0');
  bytes.resize(read_fully_at(file.get(), bytes, 0));
  return bytes;
}

Process::Process(pid_t pid)
    : pid_(pid), fd_(must(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), "watch process {}", pid)) {}

void Process::signal(int number) const { syscall(SYS_pidfd_send_signal, fd(), number, nullptr, 0); }

void Process::kill_and_wait() const {
  signal(SIGKILL);
  await_readable(fd(), -1);
}

Child::Child(const std::string& program, const std::vector<std::string>& arguments, char* const* environment,
             const std::vector<int>& descriptors)
    : process_(spawn(program, arguments, environment, descriptors)) {}

Child::~Child() {
  if (waited_) return;
  process_.signal(SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(process_.pid(), nullptr, 0));
}

int Child::wait() {
  int status = 0;
  waited_ = true;
  must(TEMP_FAILURE_RETRY(waitpid(process_.pid(), &status, 0)), "wait for process {}", process_.pid());
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int await_readable(std::initializer_list<int> descriptors, int timeout_ms) {
  std::vector<pollfd> watched;
  for (const int fd : descriptors) watched.push_back({fd, POLLIN, 0});
  if (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), timeout_ms)) <= 0) return -1;
  return std::find_if(watched.begin(), watched.end(), [](pollfd one) { return one.revents != 0; })->fd;
}

}  // namespace wardfs
