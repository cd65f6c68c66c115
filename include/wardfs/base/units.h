#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "wardfs/base/time.h"

// Quantities as people type and read them. What is malformed or ambiguous throws EINVAL with the fix.
namespace wardfs {

// "10GiB", "10 GB", "1.5g", "4096".
uint64_t parse_size(std::string_view text);
// "1000000", "1_000_000", "1,000,000".
uint64_t parse_count(std::string_view text);
// "90d", "1h30m", "2 weeks".
std::chrono::seconds parse_duration(std::string_view text);
// An RFC 3339 time, a date, or a duration that counts back from `now`.
Time parse_moment(std::string_view text, Time now);

// "1.5 GiB".
std::string format_size(uint64_t bytes);

}  // namespace wardfs
