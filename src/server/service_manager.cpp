#include "service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>

#include "wardfs/base/file.h"

namespace wardfs::server {

ServiceManager ServiceManager::from_environment() {
  ServiceManager manager;
  if (const char* address = std::getenv("NOTIFY_SOCKET")) manager.address_ = address;
  if (manager.address_.starts_with('@')) manager.address_.front() = '\0';
  if (const char* microseconds = std::getenv("WATCHDOG_USEC"))
    manager.watchdog_ = std::chrono::milliseconds(std::strtoll(microseconds, nullptr, 10) / 1000);
  return manager;
}

void ServiceManager::notify(std::string_view state) const {
  if (address_.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size =
      offsetof(sockaddr_un, sun_path) + address_.copy(&address.sun_path[0], sizeof address.sun_path);
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(sender.get(), state.data(), state.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(size));
}

}  // namespace wardfs::server
