#include "wardfs/base/server_log.h"

#include <atomic>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "wardfs/base/text.h"

namespace wardfs {
namespace {

std::atomic<size_t> error_count = 0;

spdlog::logger& server_logger() {
  static const auto logger = spdlog::stderr_logger_mt("wardfs");
  return *logger;
}

}  // namespace

void log_info(std::string_view message) { server_logger().info(printable(message)); }

void log_error(std::string_view message) {
  ++error_count;
  server_logger().error(printable(message));
}

size_t errors_logged() { return error_count; }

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
