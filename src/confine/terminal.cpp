#include "terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "wardfs/base/error.h"

namespace wardfs::confine {
namespace {

bool feeds_a_pipeline() {
  struct stat output {};
  return fstat(STDOUT_FILENO, &output) == 0 && (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
}

bool in_foreground() {
  const pid_t group = tcgetpgrp(STDIN_FILENO);
  return group < 0 || group == getpgrp();  // Job control applies only to a controlling terminal.
}

}  // namespace

Terminal::Terminal(int outer)
    : outer_(outer),
      wants_raw_(isatty(STDIN_FILENO) != 0 && !feeds_a_pipeline()),
      master_(Fd::open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK)) {
  must(unlockpt(master()), "unlock a pseudo-terminal");
  must(tcgetattr(outer_, &original_), "read the terminal's settings");
  termios inner = original_;
  if (!wants_raw_) {  // The outer terminal goes on echoing and translating.
    inner.c_lflag &= ~tcflag_t{ECHO};
    inner.c_oflag &= ~tcflag_t{OPOST};
  }
  must(tcsetattr(master(), TCSANOW, &inner), "set up a pseudo-terminal");
  copy_size();
}

Fd Terminal::open_slave() const {
  return Fd(must(ioctl(master(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a pseudo-terminal"));
}

bool Terminal::take_keyboard() {
  const std::lock_guard lock(mutex_);
  if (isatty(STDIN_FILENO) == 0 || !in_foreground()) return false;
  if (wants_raw_ && !is_raw_ && tcgetattr(STDIN_FILENO, &before_raw_) == 0) {
    termios raw = before_raw_;
    cfmakeraw(&raw);
    is_raw_ = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    copy_size();
  }
  return true;
}

void Terminal::give_back() {
  const std::lock_guard lock(mutex_);
  // Flushed, so that the terminal's answers to the command's escape sequences do not reach the caller's
  // shell.
  if (is_raw_ && in_foreground()) tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_raw_);
  is_raw_ = false;
}

void Terminal::copy_size() const {
  winsize size{};
  if (ioctl(outer_, TIOCGWINSZ, &size) == 0) ioctl(master(), TIOCSWINSZ, &size);
}

}  // namespace wardfs::confine
