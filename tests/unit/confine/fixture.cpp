#include "fixture.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace wardfs::confine {
namespace {

constexpr uid_t kOrdinaryId = 54321;

void hand_over(const path& top) {
  must(lchown(top.c_str(), kOrdinaryId, kOrdinaryId), "chown");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
    must(lchown(entry.path().c_str(), kOrdinaryId, kOrdinaryId), "chown");
  }
}

void become_ordinary() {
  must(setgroups(0, nullptr), "drop groups");
  must(setgid(kOrdinaryId), "set the group");
  must(setuid(kOrdinaryId), "set the user");
}

}  // namespace

void PrintTo(User user, std::ostream* out) { *out << (user == User::root ? "root" : "ordinary"); }

INSTANTIATE_TEST_SUITE_P(As, Confined, testing::Values(User::root, User::ordinary),
                         testing::PrintToStringParamName());

void Confined::SetUp() {
  if (GetParam() == User::root && getuid() != 0) GTEST_SKIP() << "needs root";
  for (const path& folder : {home, sandbox.workspace, sandbox.home})
    std::filesystem::create_directory(folder);
  put(top / "in", "");
}

void Confined::put(const path& file, const std::string& text) {
  std::filesystem::create_directories(file.parent_path());
  write_fully(Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC, text.starts_with("#!") ? 0755 : 0644).get(), text);
}

void Confined::link(const path& place, const path& target) {
  std::filesystem::create_directories(place.parent_path());
  std::filesystem::create_symlink(target, place);
}

std::string Confined::text_of(const path& file) { return read_file(file, size_t{16} << 20U); }

std::string Confined::read_until(int fd, std::string_view wanted) {
  std::string text;
  pollfd input{fd, POLLIN, 0};
  for (char c = 0; !text.ends_with(wanted) && poll(&input, 1, 20'000) == 1 && read(fd, &c, 1) == 1;)
    text += c;
  return text;
}

pid_t Confined::start(const std::vector<std::string>& command, const std::map<int, int>& streams) {
  put(top / "out", "");
  put(top / "err", "");
  const bool changes_user = GetParam() == User::ordinary && getuid() == 0;
  if (changes_user) hand_over(top);
  if (const pid_t caller = must(fork(), "fork"); caller != 0) return caller;
  try {
    dup2(Fd::open(top / "in", O_RDONLY).get(), STDIN_FILENO);
    dup2(Fd::open(top / "out", O_WRONLY).get(), STDOUT_FILENO);
    dup2(Fd::open(top / "err", O_WRONLY).get(), STDERR_FILENO);
    for (const auto& [stream, fd] : streams) dup2(fd, stream);
    closefrom(3);
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    clearenv();
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    if (changes_user) become_ordinary();
    alarm(30);
    prepare();
    _exit(run(sandbox, command));
  } catch (const std::exception& error) {
    write_fully(STDERR_FILENO, error.what());
    _exit(kThrew);
  }
}

Outcome Confined::finish(pid_t caller) {
  int status = 0;
  must(waitpid(caller, &status, 0), "wait");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), text_of(top / "out"),
          text_of(top / "err")};
}

}  // namespace wardfs::confine
