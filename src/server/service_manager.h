#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace wardfs::server {

// The line to systemd, by the protocol of sd_notify(3). Linking libsystemd for it would slow the start of
// every command. A default-constructed one tells nobody.
class ServiceManager {
 public:
  static ServiceManager from_environment();

  // Such as "READY=1".
  void notify(std::string_view state) const;
  // How long systemd waits for "WATCHDOG=1"; zero if it does not.
  [[nodiscard]] std::chrono::milliseconds watchdog() const { return watchdog_; }

 private:
  std::string address_;
  std::chrono::milliseconds watchdog_{};
};

}  // namespace wardfs::server
