#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace wardfs {

// A fault. It travels to the edge, where `code` becomes the caller's errno and `what` the user's message.
// The message says what happened, to what, and what to do next.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(int code, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), code_(code) {}

  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

// "No such file or directory" for ENOENT.
std::string errno_text(int code);

// "ENOENT" for ENOENT, and "ok" for zero.
std::string_view errno_name(int code);

// Passes a system call's result through. If it is negative, throws "cannot WHAT: REASON" from errno.
template <typename T, typename... Args>
T must(T result, fmt::format_string<Args...> what, Args&&... args) {
  if (result < 0) {
    const int code = errno;
    throw Error(code, "cannot {}: {}", fmt::format(what, std::forward<Args>(args)...), errno_text(code));
  }
  return result;
}

}  // namespace wardfs
