#pragma once

#include <filesystem>

#include "http.h"
#include "volumes.h"

namespace wardfs::server {

// Docker's volume plugin protocol, on a socket that only the server's owner can open. For NAME.sock, volumes
// are mounted in NAME.volumes beside it.
class VolumePlugin {
 public:
  // Throws if another process serves the socket.
  VolumePlugin(Services& services, const std::filesystem::path& socket);
  // Removes the socket, and leaves the volumes mounted.
  ~VolumePlugin();

 private:
  [[nodiscard]] HttpReply answer(std::string_view path, std::string_view body);

  const std::filesystem::path socket_;
  Volumes volumes_;
  HttpServer server_;
};

}  // namespace wardfs::server
