#include <unistd.h>

#include "bubblewrap.h"
#include "mount_points.h"
#include "signals.h"
#include "streams.h"
#include "wardfs/base/error.h"
#include "wardfs/base/text.h"
#include "wardfs/confine/sandbox.h"

namespace wardfs::confine {
namespace {

// The command's group has no parent in its session, so the kernel would discard a SIGTSTP to it.
void suspend(const Process& command, Terminal* terminal) {
  killpg(command.pid(), SIGSTOP);
  if (terminal != nullptr) terminal->give_back();
  kill(getpid(), SIGSTOP);
  if (terminal != nullptr) terminal->take_keyboard();
  killpg(command.pid(), SIGCONT);
}

void pass_on(int signal, const Process& command, Terminal* terminal) {
  if (signal == SIGTSTP) {
    suspend(command, terminal);
  } else if (signal == SIGWINCH && terminal != nullptr) {
    terminal->copy_size();
  } else if (signal == SIGINT || signal == SIGQUIT || signal == SIGHUP) {
    killpg(command.pid(), signal);  // A terminal sends these to a whole job.
  } else {
    command.signal(signal);
  }
}

// Returns the signal that called the run off before the sandbox was ready, if one did.
std::optional<int> await_setup(const Bubblewrap& bubblewrap, const SignalQueue& signals) {
  while (await_readable(bubblewrap.ready_fd(), signals.fd()) == signals.fd()) {
    if (const int signal = signals.take(); signal != SIGWINCH && signal != SIGTSTP) return signal;
  }
  return std::nullopt;
}

int report_missing(const std::string& name) {
  const bool in_session = name.find('/') != std::string::npos && !name.starts_with('/');
  write_fully(STDERR_FILENO,
              fmt::format("wardfs: {}: command not found {}\n", printable(name),
                          in_session ? "in the session"
                                     : "in the sandbox; check its name, or pass --share with its folder"));
  return 127;
}

}  // namespace

int run(const Sandbox& sandbox, const std::vector<std::string>& command) {
  if (command.empty() || command.front().empty())
    throw Error(EINVAL, "there is no command to run; give one after --");
  Launch launch{.environment = environment_for(sandbox), .network = sandbox.network, .command = command};
  launch.view = plan_view(sandbox, command.front());
  prepare_mount_points(launch.view);

  const SignalQueue signals;
  Streams streams;
  launch.streams = streams.inner();
  launch.terminal = streams.inner_terminal();
  Bubblewrap bubblewrap(launch);
  if (const auto signal = await_setup(bubblewrap, signals)) return 128 + *signal;
  const std::optional<Process> process = bubblewrap.await_command();
  if (!process) return report_missing(command.front());

  streams.start();
  bubblewrap.release();
  while (await_readable(bubblewrap.ended_fd(), signals.fd()) == signals.fd()) {
    pass_on(signals.take(), *process, streams.terminal());
  }
  const int status = bubblewrap.finish();
  streams.finish();
  return status;
}

}  // namespace wardfs::confine
