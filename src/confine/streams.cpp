#include "streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "wardfs/base/error.h"

namespace wardfs::confine {
namespace {

using CopyBuffer = std::array<char, size_t{64} << 10U>;

struct stat status_of_stream(int stream) {
  struct stat status {};
  must(fstat(stream, &status), "use standard stream {}", stream);
  return status;
}

bool errors_go_with_output() {
  const struct stat output = status_of_stream(STDOUT_FILENO);
  const struct stat errors = status_of_stream(STDERR_FILENO);
  return output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

// Writes `bytes`, and returns how many were left when that failed or `give_up` became readable.
size_t deliver(int to, std::string_view bytes, int give_up = -1) {
  while (!bytes.empty()) {
    const ssize_t size = TEMP_FAILURE_RETRY(write(to, bytes.data(), bytes.size()));
    if (size >= 0) {
      bytes.remove_prefix(static_cast<size_t>(size));
      continue;
    }
    if (errno != EAGAIN) break;
    std::array<pollfd, 2> watched = {{{give_up, POLLIN, 0}, {to, POLLOUT, 0}}};
    TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
    if (watched[0].revents != 0) break;
  }
  return bytes.size();
}

// Copies until every writer has gone. Returns the errno of a failed write, or zero.
int copy_output(int from, int to) {
  CopyBuffer buffer;
  while (true) {
    await_readable(from, -1);
    const ssize_t size = TEMP_FAILURE_RETRY(read(from, buffer.data(), buffer.size()));
    if (size < 0 && errno == EAGAIN) continue;
    if (size <= 0) return 0;
    if (deliver(to, {buffer.data(), static_cast<size_t>(size)}) > 0) return errno;
  }
}

}  // namespace

Streams::Streams() {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) {
    if (!terminal_ && isatty(stream) != 0) slave_ = terminal_.emplace(stream).open_slave();
  }
  for (size_t stream = 0; stream < inner_.size(); ++stream)
    inner_.at(stream) = connect(static_cast<int>(stream));
}

Fd Streams::connect(int stream) {
  if (isatty(stream) != 0) return Fd::duplicate(slave_.get());
  const struct stat status = status_of_stream(stream);
  const mode_t mode = status.st_mode;
  if (S_ISCHR(mode) && status.st_rdev == makedev(1, 3)) return {};
  if (S_ISFIFO(mode) || S_ISSOCK(mode) || S_ISCHR(mode)) return Fd::duplicate(stream);
  if (S_ISDIR(mode)) throw Error(EISDIR, "standard stream {} is a directory; redirect it to a file", stream);
  // One pipe for both keeps their order.
  if (stream == STDERR_FILENO && errors_go_with_output()) return Fd::duplicate(inner_[STDOUT_FILENO].get());
  Pipe& pipe = pipes_.at(static_cast<size_t>(stream)) = make_pipe();
  if (stream != STDIN_FILENO) return std::move(pipe.writer);
  must(fcntl(pipe.writer.get(), F_SETFL, O_NONBLOCK), "set up a pipe");
  return Fd::duplicate(pipe.reader.get());
}

void Streams::start() {
  inner_ = {};
  slave_ = Fd();
  if (pipes_[STDIN_FILENO].reader)
    threads_.emplace_back([this] { copy_input_file(std::move(pipes_[STDIN_FILENO])); });
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    Fd& reader = pipes_.at(static_cast<size_t>(stream)).reader;
    if (!reader) continue;
    threads_.emplace_back([this, stream, from = std::move(reader)] {
      if (const int code = copy_output(from.get(), stream); code != 0) failure_ = code;
    });
  }
  if (!terminal_) return;
  terminal_->take_keyboard();
  if (isatty(STDIN_FILENO) != 0) threads_.emplace_back([this] { copy_keys(); });
  threads_.emplace_back([this] {
    // With the caller's terminal gone, the output is dropped, so that the command does not block on it.
    while (copy_output(terminal_->master(), terminal_->outer()) != 0) continue;
  });
}

void Streams::copy_input_file(Pipe pipe) {
  CopyBuffer buffer;
  size_t undelivered = 0;
  while (undelivered == 0) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer.data(), buffer.size()));
    if (size < 0 && errno != EBADF) failure_ = errno;  // nohup leaves an input that is not open for reading.
    if (size <= 0) break;
    undelivered =
        deliver(pipe.writer.get(), {buffer.data(), static_cast<size_t>(size)}, stopping_.reader.get());
  }
  pipe.writer = Fd();
  // What the command did not read is left for whoever reads the file next, as in `while read ...; done <
  // list`.
  await_readable(stopping_.reader.get(), -1);
  int unread = 0;
  ioctl(pipe.reader.get(), FIONREAD, &unread);
  lseek(STDIN_FILENO, -(unread + static_cast<off_t>(undelivered)), SEEK_CUR);
}

void Streams::copy_keys() {
  constexpr int kLookAgainMs = 200;  // No signal tells a running job that it is now in the foreground.
  const int stopping = stopping_.reader.get();
  CopyBuffer buffer;
  while (true) {
    const bool ours = terminal_->take_keyboard();
    const int ready = await_readable(stopping, ours ? STDIN_FILENO : -1, ours ? -1 : kLookAgainMs);
    if (ready == stopping) return;
    if (ready < 0 || !terminal_->take_keyboard()) continue;
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (size < 0) return;
    if (size == 0) buffer[0] = terminal_->end_of_file();
    deliver(terminal_->master(), {buffer.data(), size == 0 ? 1 : static_cast<size_t>(size)}, stopping);
  }
}

void Streams::stop() {
  stopping_.writer = Fd();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Streams::finish() {
  stop();
  if (failure_ != 0) {
    throw Error(failure_, "cannot copy the command's redirected input or output: {}", errno_text(failure_));
  }
}

}  // namespace wardfs::confine
