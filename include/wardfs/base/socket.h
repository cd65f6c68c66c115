#pragma once

#include <sys/socket.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wardfs/base/file.h"

// Unix stream sockets that carry descriptors. Every failure throws Error.
namespace wardfs {

struct SocketPair {
  Fd near;
  Fd far;
};
SocketPair make_socket_pair();

// The socket is `name` in the open `directory`, whose own path may be longer than a socket's can be.
// Listening replaces an old socket of that name.
Fd listen_in(const Fd& directory, std::string_view name);
// Empty if nothing listens there.
Fd connect_in(const Fd& directory, std::string_view name);

ucred peer_of(const Fd& socket);

// At most kMostDescriptors go with the first byte.
inline constexpr size_t kMostDescriptors = 4;
void send_fully(const Fd& socket, std::string_view bytes, std::span<const int> descriptors = {});
// Fills `buffer`, or returns false if the peer went first.
bool receive_fully(const Fd& socket, std::span<char> buffer, std::vector<Fd>& descriptors);

}  // namespace wardfs
