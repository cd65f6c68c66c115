#include "keeper.h"

#include "wardfs/base/codec.h"
#include "wardfs/base/server_log.h"

namespace wardfs::server {

Keeper::Keeper(Fd link) : link_(std::move(link)) {
  while (!listener) {
    std::optional<Message> message = receive(link_, kLargestRequest);
    if (!message || message->descriptors.size() != 2)
      throw Error(EPROTO, "there is no supervisor; run `wardfs serve`");
    std::vector<Fd>& descriptors = message->descriptors;
    if (message->kind == Kind::hold) {
      channels[decode<uint64_t>(message->body)] = {std::move(descriptors[0]), std::move(descriptors[1])};
    } else {
      start = decode<Start>(message->body);
      lock = std::move(descriptors[0]);
      listener = std::move(descriptors[1]);
    }
  }
}

void Keeper::ask(Kind kind, uint64_t id, std::span<const int> descriptors) {
  const std::lock_guard one_at_a_time(mutex_);
  attempt("reach the supervisor", [&] {
    send(link_, kind, encode(id), descriptors);
    std::ignore = receive(link_, 0);
  });
}

void Keeper::hold(uint64_t id, const fs::Channel& channel) {
  ask(Kind::hold, id, std::array{channel.device.get(), channel.slots.get()});
}

void Keeper::drop(uint64_t id) { ask(Kind::drop, id, {}); }

void Keeper::report_serving() {
  const std::lock_guard one_at_a_time(mutex_);
  send(link_, Kind::done);
}

void Keeper::report_failure(std::string_view reason) {
  const std::lock_guard one_at_a_time(mutex_);
  send(link_, Kind::failure, reason);
}

}  // namespace wardfs::server
