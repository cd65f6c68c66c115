#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "fixture.h"

namespace wardfs::confine {
namespace {

struct TestPipe {
  TestPipe() {
    int ends[2];
    must(pipe(ends), "make a pipe");
    reader = Fd(ends[0]);
    writer = Fd(ends[1]);
  }
  Fd reader, writer;
};

struct TestTerminal {
  TestTerminal() {
    int ends[2];
    const winsize size{.ws_row = 30, .ws_col = 100};
    must(openpty(&ends[0], &ends[1], nullptr, nullptr, &size), "open a terminal");
    master = Fd(ends[0]);
    slave = Fd(ends[1]);
  }
  [[nodiscard]] std::map<int, int> streams() const {
    return {{0, slave.get()}, {1, slave.get()}, {2, slave.get()}};
  }
  [[nodiscard]] bool is_raw() const {
    termios settings{};
    tcgetattr(slave.get(), &settings);
    return (settings.c_lflag & ICANON) == 0;
  }
  static void control() {
    setsid();
    must(ioctl(STDIN_FILENO, TIOCSCTTY, 0), "take the terminal");
  }
  Fd master, slave;
};

}  // namespace

TEST_P(Confined, ArgumentsAndExitStatusPassThrough) {
  EXPECT_EQ(execute({"printf", "%s|", "a b", "", "$HOME", "--bind"}).out, "a b||$HOME|--bind|");
  EXPECT_EQ(shell("exit 42").status, 42);
  EXPECT_EQ(shell("kill -KILL $$").status, 128 + SIGKILL);
  EXPECT_EQ(shell("exit 127").err, "");
}

TEST_P(Confined, AMissingCommandGivesAMessageAnd127) {
  for (const std::string name : {"no-such-agent", "./no-such-agent", "/no/such/agent"}) {
    const Outcome outcome = execute({name});
    EXPECT_EQ(outcome.status, 127);
    EXPECT_THAT(outcome.err, HasSubstr(name + ": command not found"));
  }
}

TEST_P(Confined, ASandboxThatCannotBeMadeIsNotMistakenForTheCommandFailing) {
  sandbox.workspace = top / "absent";
  const Outcome outcome = shell("true");
  EXPECT_EQ(outcome.status, kThrew);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("cannot confine the command"), HasSubstr("absent")));
  variables["PATH"] = home;
  EXPECT_THAT(shell("true").err, HasSubstr("install bubblewrap"));
}

TEST_P(Confined, RedirectedStreamsCarryEveryByteAndStayApart) {
  std::string bytes;
  for (int i = 0; i < 1'000'000; ++i) bytes += static_cast<char>(i % 257);
  put(top / "in", bytes);
  const Outcome outcome = shell("cat; printf 'a\\r\\n' >&2");
  EXPECT_TRUE(outcome.out == bytes);
  EXPECT_EQ(outcome.err, "a\r\n");
}

TEST_P(Confined, OutputAndErrorsInOneFileKeepTheirOrder) {
  prepare = [] { dup2(STDOUT_FILENO, STDERR_FILENO); };
  EXPECT_EQ(shell("echo 1; echo 2 >&2; echo 3; echo 4 >&2").out, "1\n2\n3\n4\n");
}

TEST_P(Confined, AFileOnStandardInputCannotBeChangedAndKeepsWhatWasNotRead) {
  const std::string text = "first\n" + std::string(500'000, 'x');
  put(top / "in", text);
  const Fd input = Fd::open(top / "in", O_RDONLY);
  EXPECT_EQ(finish(start({"sh", "-c", "read a; echo $a; : >/dev/stdin"}, {{0, input.get()}})).out, "first\n");
  EXPECT_EQ(lseek(input.get(), 0, SEEK_CUR), 6);
  EXPECT_TRUE(text_of(top / "in") == text);
}

TEST_P(Confined, OutputThatCannotBeWrittenIsAnError) {
  const Fd read_only = Fd::open(top / "in", O_RDONLY);
  EXPECT_THAT(finish(start({"echo", "lost"}, {{1, read_only.get()}})).err, HasSubstr("cannot copy"));
}

TEST_P(Confined, DevicesWorkButAreNotTheCommandsToChange) {
  const Fd null = Fd::open("/dev/null", O_RDWR);
  const char* script = R"(
    cat && echo >/dev/null && echo >&2 && head -c 2 /dev/zero | wc -c
    for device in null zero full random urandom tty; do
      test -O /dev/$device && findmnt -n -O rw /dev/$device
    done
    exec 3</dev/null; grep -h mnt_id /proc/self/fdinfo/[023] | uniq | wc -l)";
  EXPECT_EQ(finish(start({"sh", "-c", script}, {{0, null.get()}, {2, null.get()}})).out, "2\n1\n");
}

TEST_P(Confined, TheCommandInheritsNoOtherDescriptor) {
  prepare = [this] { dup2(Fd::open(top, O_RDONLY).get(), 40); };
  EXPECT_EQ(shell("ls /proc/$$/fd; true").out, "0\n1\n2\n");
}

TEST_P(Confined, SignalsReachTheCommand) {
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1}) {
    const TestPipe input;
    const TestPipe output;
    const std::string script = fmt::format("trap 'exit {0}' {0}; echo ready; read line", number);
    const pid_t caller = start({"sh", "-c", script}, {{0, input.reader.get()}, {1, output.writer.get()}});
    read_until(output.reader.get(), "ready\n");
    kill(caller, number);
    EXPECT_EQ(finish(caller).status, number);
  }
}

TEST_P(Confined, SuspendingTheCallerSuspendsTheCommand) {
  const TestPipe input;
  const TestPipe output;
  const pid_t caller = start({"sh", "-c", "echo ready; read line; echo $line"},
                             {{0, input.reader.get()}, {1, output.writer.get()}});
  read_until(output.reader.get(), "ready\n");
  kill(caller, SIGTSTP);
  waitpid(caller, nullptr, WUNTRACED);
  write_fully(input.writer.get(), "resumed\n");
  pollfd answer{output.reader.get(), POLLIN, 0};
  EXPECT_EQ(poll(&answer, 1, 50), 0);
  kill(caller, SIGCONT);
  EXPECT_EQ(read_until(output.reader.get(), "\n"), "resumed\n");
  EXPECT_EQ(finish(caller).status, 0);
}

TEST_P(Confined, NothingOutlivesTheRun) {
  EXPECT_EQ(shell("exec 9>lock; flock 9; setsid sleep 100 &").status, 0);
  EXPECT_EQ(flock(Fd::open(sandbox.workspace / "lock", O_RDONLY).get(), LOCK_EX | LOCK_NB), 0);
}

TEST_P(Confined, NothingOutlivesAKilledCaller) {
  TestPipe output;
  const pid_t caller = start({"sh", "-c", "echo ready; sleep 10; echo alive"}, {{1, output.writer.get()}});
  output.writer = Fd();
  read_until(output.reader.get(), "ready\n");
  kill(caller, SIGKILL);
  EXPECT_EQ(finish(caller).status, -SIGKILL);
  EXPECT_EQ(read_until(output.reader.get(), "alive"), "");
}

TEST_P(Confined, OnATerminalTheCommandHasOneOfItsOwnWithTheSameSize) {
  const TestTerminal terminal;
  const int master = terminal.master.get();
  prepare = TestTerminal::control;
  const char* script =
      R"(stat -L -c %t:%T /dev/stdin >device; stty size </dev/tty; read a; stty size; echo "<$a>")";
  const pid_t caller = start({"sh", "-c", std::string(script) + "; exec sleep 20"}, terminal.streams());
  EXPECT_EQ(read_until(master, "\n"), "30 100\r\n");
  EXPECT_TRUE(terminal.is_raw());
  write_fully(master, "typo\x15hi\r");
  EXPECT_THAT(read_until(master, ">\r\n"), HasSubstr("<hi>"));
  write_fully(master, "\x03");
  EXPECT_EQ(finish(caller).status, 128 + SIGINT);
  EXPECT_FALSE(terminal.is_raw());
  const int number = std::stoi(path(ttyname(terminal.slave.get())).filename());
  EXPECT_THAT(text_of(sandbox.workspace / "device"),
              testing::AllOf(testing::StartsWith("88:"), Not(fmt::format("88:{:x}\n", number))));
}

TEST_P(Confined, ANewWindowSizeReachesTheCommand) {
  const TestTerminal terminal;
  prepare = TestTerminal::control;
  const pid_t caller =
      start({"sh", "-c", "trap 'stty size; exit' WINCH; echo ready; read a"}, terminal.streams());
  read_until(terminal.master.get(), "ready\r\n");
  const winsize size{.ws_row = 40, .ws_col = 120};
  ioctl(terminal.master.get(), TIOCSWINSZ, &size);
  EXPECT_EQ(read_until(terminal.master.get(), "\n"), "40 120\r\n");
  finish(caller);
}

TEST_P(Confined, APipeStaysAPipeBesideATerminal) {
  const TestTerminal terminal;
  const TestPipe output;
  prepare = TestTerminal::control;
  auto streams = terminal.streams();
  streams[1] = output.writer.get();
  const pid_t caller = start({"sh", "-c", "test -t 2 && echo prompt >&2; cat; echo end"}, streams);
  EXPECT_EQ(read_until(terminal.master.get(), "\n"), "prompt\r\n");
  EXPECT_FALSE(terminal.is_raw());
  write_fully(terminal.master.get(), "typed\r\x04");
  EXPECT_EQ(read_until(output.reader.get(), "end\n"), "typed\nend\n");
  EXPECT_EQ(finish(caller).status, 0);
}

TEST_P(Confined, TheCallersTerminalIsOutOfReachWhenNoStreamIsOnIt) {
  const TestTerminal terminal;
  prepare = [this] {
    TestTerminal::control();
    dup2(Fd::open(top / "in", O_RDONLY).get(), STDIN_FILENO);
  };
  EXPECT_THAT(finish(start({"sh", "-c", ": </dev/tty"}, {{0, terminal.slave.get()}})).err,
              HasSubstr("No such device"));
}

TEST_P(Confined, ABackgroundJobLeavesTheKeyboardAlone) {
  const TestTerminal terminal;
  prepare = [] {
    TestTerminal::control();
    int status = 0;
    if (const pid_t job = fork(); job != 0) {
      waitpid(job, &status, WUNTRACED);
      if (WIFSTOPPED(status)) kill(job, SIGKILL);
      _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 99);
    }
    setpgid(0, 0);
  };
  write_fully(terminal.master.get(), "for the shell\r");
  EXPECT_EQ(finish(start({"sleep", "0.05"}, terminal.streams())).status, 0);
  EXPECT_EQ(read_until(terminal.slave.get(), "\n"), "for the shell\n");
}

}  // namespace wardfs::confine
