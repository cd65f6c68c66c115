#include "wardfs/server/protocol.h"

#include <bit>

#include "wardfs/base/codec.h"
#include "wardfs/base/socket.h"

namespace wardfs::server {
namespace {

// Both ends are on one machine.
struct Header {
  uint32_t size = 0;
  uint32_t kind = 0;
};
using HeaderBytes = std::array<char, sizeof(Header)>;

}  // namespace

void send(const Fd& socket, Kind kind, std::string_view body, std::span<const int> descriptors) {
  const auto header = std::bit_cast<HeaderBytes>(Header{static_cast<uint32_t>(body.size()), number(kind)});
  send_fully(socket, std::string(header.begin(), header.end()).append(body), descriptors);
}

std::optional<Message> receive(const Fd& socket, size_t limit) {
  Message message;
  HeaderBytes bytes{};
  if (!receive_fully(socket, bytes, message.descriptors)) return std::nullopt;
  const auto header = std::bit_cast<Header>(bytes);
  if (header.size > limit || header.kind > UINT8_MAX)
    throw Error(EPROTO, "this is not a wardfs message, or is too large");
  message.kind = static_cast<Kind>(header.kind);
  message.body.resize(header.size);
  if (!receive_fully(socket, message.body, message.descriptors)) return std::nullopt;
  return message;
}

const std::vector<std::string>& Request::all(const std::string& name) const {
  static const std::vector<std::string> none;
  const auto found = arguments.find(name);
  return found == arguments.end() ? none : found->second;
}

}  // namespace wardfs::server
