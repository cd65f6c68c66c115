#include "wardfs/base/server_log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "wardfs/base/text.h"

namespace wardfs {
namespace {

spdlog::logger& server_logger() {
  static const auto logger = spdlog::stderr_logger_mt("wardfs");
  return *logger;
}

}  // namespace

void log_info(std::string_view message) { server_logger().info(printable(message)); }

void log_error(std::string_view message) { server_logger().error(printable(message)); }

bool attempt(std::string_view what, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    log_error(fmt::format("cannot {}: {}", what, error.what()));
    return false;
  }
}

}  // namespace wardfs
