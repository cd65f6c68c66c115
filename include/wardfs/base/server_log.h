#pragma once

#include <exception>
#include <functional>
#include <string_view>

// The server's own messages, on standard error. They end up on disk in the clear, so they never hold a
// workload's file names or contents.
namespace wardfs {

void log_info(std::string_view message);
void log_error(std::string_view message);
size_t errors_logged();

// For work that has nobody to throw to. Logs "cannot WHAT: REASON" and returns false if it fails.
bool attempt(std::string_view what, const std::function<void()>& work);

}  // namespace wardfs
