#pragma once

#include <functional>
#include <memory>

#include "wardfs/fs/mounting.h"
#include "wardfs/workspace/workspace.h"

namespace wardfs::fs {

struct Mount;

// Serves a workspace over a channel, which may be fresh or left by a server that died.
class Connection {
 public:
  // `gone` is called on a serving thread once the kernel has ended the connection.
  Connection(Channel channel, std::shared_ptr<workspace::Workspace> workspace, std::function<void()> gone);
  // Finishes the requests in progress, and lets go of the channel.
  ~Connection();

  [[nodiscard]] std::weak_ptr<workspace::Kernel> kernel() const;
  void start();

 private:
  std::unique_ptr<Mount> mount_;
};

}  // namespace wardfs::fs
