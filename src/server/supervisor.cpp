#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "signals.h"
#include "wardfs/base/codec.h"
#include "wardfs/base/process.h"
#include "wardfs/base/server_log.h"
#include "wardfs/base/socket.h"
#include "wardfs/base/text.h"
#include "wardfs/server/protocol.h"
#include "wardfs/server/serve.h"
#include "wardfs/store/keys.h"

// The supervisor does as little as it can, since its death with the server's would end every mount.
namespace wardfs::server {
namespace {

namespace stdfs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr int kMostFailuresInARow = 5;

Fd open_server_log(const stdfs::path& store) {
  constexpr uintmax_t kLargest = uintmax_t{4} << 20U;
  const stdfs::path log = store / "server.log";
  if (stdfs::exists(log) && stdfs::file_size(log) > kLargest) stdfs::rename(log, store / "server.log.old");
  return Fd::open(log, O_WRONLY | O_CREAT | O_APPEND);
}

class Supervisor {
 public:
  Supervisor(config::Locations locations, Lifetime lifetime, Fd lock, Fd signals)
      : locations_(std::move(locations)),
        lifetime_(lifetime),
        lock_(std::move(lock)),
        signals_(std::move(signals)),
        key_(store::unlock_store(locations_.store, locations_.key_file)),
        log_(lifetime == Lifetime::until_idle ? open_server_log(locations_.store)
                                              : Fd::duplicate(STDERR_FILENO)),
        listener_(listen_in(lock_, kSocketName)) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { unlinkat(lock_.get(), kSocketName.data(), 0); }

  int run() {
    for (int failures = 0; failures < kMostFailuresInARow;) {
      Ending last = run_server(binary_);
      if (!has_served_ && !last.reason.empty()) throw Error(EIO, "{}", last.reason);
      while (last.status == kReload) last = run_installed();
      if (last.status == 0) return 0;
      // SIGKILL comes from outside, so it says nothing of the server's health.
      const bool healthy = last.lived > std::chrono::seconds(1) && last.served;
      if (last.status != 128 + SIGKILL) failures = healthy ? 1 : failures + 1;
      ++restarts_;
      log_error(fmt::format("the server ended with status {}{}{}", last.status,
                            last.reason.empty() ? "" : ": ", last.reason));
    }
    throw Error(EIO,
                "the server failed {} times in a row; giving up, and closing its mounts. See {}, then run "
                "`wardfs check`",
                kMostFailuresInARow, (locations_.store / "server.log").native());
  }

 private:
  struct Ending {
    int status = 0;
    bool served = false;
    Clock::duration lived{};
    std::string reason;
  };

  // A binary that cannot serve is not kept, so the restart goes back to the one before.
  Ending run_installed() {
    Ending ending{1};
    attempt("start the installed binary", [&] {
      Fd installed = Fd::open(installed_, O_PATH);
      ending = run_server(installed);
      if (ending.served) binary_ = std::move(installed);
    });
    return ending;
  }

  // By descriptor, so that a restart gets the same program even if the file has been replaced.
  Ending run_server(const Fd& binary) {
    std::vector<std::string> arguments = arguments_for(locations_);
    arguments.insert(arguments.begin(), {"wardfs", "serve", "--supervised"});
    if (lifetime_ == Lifetime::until_idle) arguments.emplace_back("--until-idle");
    const Fd null = Fd::open("/dev/null", O_RDWR);
    SocketPair link = make_socket_pair();
    const Clock::time_point started = Clock::now();
    Child server("/proc/self/fd/4", arguments, environ,
                 {null.get(), null.get(), log_.get(), link.far.get(), binary.get()});
    link.far = {};
    if (stopping_) server.process().signal(SIGTERM);
    Ending ending;
    try {
      for (const auto& [id, held] : held_)
        send(link.near, Kind::hold, id, std::array{held[0].get(), held[1].get()});
      send(link.near, Kind::start, encode(Start{std::string(key_.bytes()), restarts_}),
           std::array{lock_.get(), listener_.get()});
      converse(server, link.near, ending);
    } catch (const Error&) {
      server.process().signal(SIGKILL);  // Most likely it is dead already.
    }
    ending.status = server.wait();
    ending.lived = Clock::now() - started;
    return ending;
  }

  // Until the server has ended. Its end of the socket can outlast it, in a process that it started.
  void converse(const Child& server, const Fd& link, Ending& ending) {
    while (true) {
      const int ready = await_readable({signals_.get(), link.get(), server.fd()});
      if (ready == server.fd()) return;
      if (ready == signals_.get()) {
        const int signal = next_signal(signals_);
        stopping_ = stopping_ || signal != SIGHUP;
        server.process().signal(signal);
        continue;
      }
      std::optional<Message> message = receive(link, kLargestRequest);
      if (!message) return;
      if (message->kind == Kind::failure) {
        ending.reason = message->body;
      } else if (message->kind == Kind::done) {
        ending.served = true;
        if (!std::exchange(has_served_, true) && lifetime_ == Lifetime::until_idle) {
          std::ignore = write(STDERR_FILENO, &kServing, 1);
          dup2(log_.get(), STDERR_FILENO);
        }
      } else {
        held_.erase(message->body);
        if (message->kind == Kind::hold) held_.emplace(message->body, std::move(message->descriptors));
        send(link, Kind::done);
      }
    }
  }

  const config::Locations locations_;
  const Lifetime lifetime_;
  const Fd lock_;
  const Fd signals_;
  const store::Key key_;
  const Fd log_;
  const Fd listener_;
  const stdfs::path installed_ = stdfs::read_symlink("/proc/self/exe");
  Fd binary_ = Fd::open("/proc/self/exe", O_PATH);
  std::map<std::string, std::vector<Fd>> held_;
  uint64_t restarts_ = 0;
  bool has_served_ = false;
  bool stopping_ = false;
};

}  // namespace

std::vector<std::string> arguments_for(const config::Locations& locations) {
  std::vector<std::string> arguments{"--store", locations.store, "--key-file", locations.key_file};
  if (locations.config_is_named) arguments.insert(arguments.end(), {"--config", locations.config_file});
  return arguments;
}

int supervise(const config::Locations& locations, Lifetime lifetime) {
  std::ignore = config::load(locations);
  Fd signals = become_daemon();
  make_private_directory(locations.store);
  Fd lock = Fd::open(locations.store, O_RDONLY | O_DIRECTORY);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) < 0) return kStoreIsTaken;
  if (!store::store_exists(locations.store)) {
    store::create_store(locations.store, locations.key_file);
    fmt::print(stderr,
               "wardfs: made the store {}. Its key is in {}: keep a copy, because losing the key loses "
               "everything in the store.\n",
               printable(locations.store.native()), printable(locations.key_file.native()));
  }
  return Supervisor(locations, lifetime, std::move(lock), std::move(signals)).run();
}

}  // namespace wardfs::server
