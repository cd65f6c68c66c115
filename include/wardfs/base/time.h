#pragma once

#include <compare>
#include <cstdint>
#include <ctime>

namespace wardfs {

// A moment of wall-clock time, over the whole range that a file's times may take.
struct Time {
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;

  static Time now() {
    timespec moment{};
    clock_gettime(CLOCK_REALTIME, &moment);
    return from(moment);
  }
  static Time from(timespec moment) { return {moment.tv_sec, static_cast<uint32_t>(moment.tv_nsec)}; }
  [[nodiscard]] timespec spec() const { return {seconds, nanoseconds}; }

  friend auto operator<=>(const Time&, const Time&) = default;
  static void fields(auto& self, auto& codec) { codec(self.seconds, self.nanoseconds); }
};

}  // namespace wardfs
