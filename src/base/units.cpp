#include "wardfs/base/units.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>

#include <absl/numeric/int128.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include "wardfs/base/error.h"
#include "wardfs/base/text.h"

namespace wardfs {
namespace {

struct Unit {
  const char* spellings;  // Lower case, between commas.
  uint64_t factor;
};

// A lone letter is binary, as in du, dd and Docker.
constexpr auto kSizeUnits = std::to_array<Unit>({
    {",b,byte,bytes", 1},
    {"k,ki,kib", 1ULL << 10U},
    {"m,mi,mib", 1ULL << 20U},
    {"g,gi,gib", 1ULL << 30U},
    {"t,ti,tib", 1ULL << 40U},
    {"p,pi,pib", 1ULL << 50U},
    {"eib", 1ULL << 60U},
    {"kb", 1'000},
    {"mb", 1'000'000},
    {"gb", 1'000'000'000},
    {"tb", 1'000'000'000'000},
    {"pb", 1'000'000'000'000'000},
});
constexpr auto kCountUnits = std::to_array<Unit>({{"", 1}, {"k,thousand", 1'000}, {"m,million", 1'000'000}});
constexpr uint64_t kSecondsInDay = 86'400;
constexpr auto kDurationUnits = std::to_array<Unit>({
    {"s,sec,secs,second,seconds", 1},
    {"m,min,mins,minute,minutes", 60},
    {"h,hr,hrs,hour,hours", 3'600},
    {"d,day,days", kSecondsInDay},
    {"w,wk,week,weeks", 7 * kSecondsInDay},
    {"y,yr,year,years", 365 * kSecondsInDay},
});
// Both leave room for sums, and a duration still fits a clock that counts nanoseconds.
constexpr uint64_t kLargestAmount = std::numeric_limits<int64_t>::max();
constexpr uint64_t kLongestDuration = kSecondsInDay * 365 * 100;

// Lower case, with no-break and thin spaces made plain, and no space at either end.
std::string tidy_quantity(std::string_view text) {
  std::string tidy = absl::StrReplaceAll(std::string(text), {{"\u00a0", " "}, {"\u202f", " "}});
  absl::AsciiStrToLower(&tidy);
  absl::StripAsciiWhitespace(&tidy);
  return tidy;
}

// Reads a run of "NUMBER UNIT" terms.
class QuantityReader {
 public:
  QuantityReader(std::string_view text, std::string_view kind, std::string_view examples)
      : text_(text), kind_(kind), examples_(examples), tidy_(tidy_quantity(text)), rest_(tidy_) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  uint64_t only_term(std::span<const Unit> units) {
    const uint64_t amount = term(units);
    if (!done()) refuse(fmt::format("\"{}\" follows it", printable(rest_)));
    return amount;
  }

  uint64_t term(std::span<const Unit> units) {
    std::string digits = whole_part();
    const std::string_view fraction = skip(".") ? take(kDigits) : "";
    digits += fraction;
    if (digits.empty()) refuse(rest_.starts_with('-') ? "it is negative" : "a number is missing");
    if (digits.size() > 20) refuse("it has too many digits");
    const uint64_t factor = unit(units);
    if (factor == 1 && !fraction.empty()) refuse("it must be a whole number, with no dot");
    absl::uint128 amount = 0;
    for (const char digit : digits) amount = amount * 10 + static_cast<unsigned>(digit - '0');
    amount *= factor;
    for (size_t place = 0; place < fraction.size(); ++place) amount /= 10;
    if (amount > kLargestAmount) refuse("it is too large");
    return absl::Uint128Low64(amount);
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw Error(EINVAL, "\"{}\" is not {}: {}; write it like {}", printable(text_), kind_, why, examples_);
  }

 private:
  static constexpr std::string_view kDigits = "0123456789";

  std::string_view take(std::string_view allowed) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(allowed));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view any_of) {
    const bool found = !done() && any_of.find(rest_.front()) != std::string_view::npos;
    if (found) rest_.remove_prefix(1);
    return found;
  }

  // A separator counts only between groups of three, so that the decimal comma of "1,5" is never dropped.
  std::string whole_part() {
    std::string digits(take(kDigits));
    const bool may_group = !digits.empty() && digits.size() <= 3 && digits.front() != '0';
    while (rest_.size() > 1 && absl::ascii_isdigit(static_cast<unsigned char>(rest_[1])) && skip(",_' ")) {
      const std::string_view group = take(kDigits);
      if (!may_group || group.size() != 3) refuse("digits are grouped in threes, and a fraction takes a dot");
      digits += group;
    }
    return digits;
  }

  uint64_t unit(std::span<const Unit> units) {
    take(" ");
    const std::string word(take("abcdefghijklmnopqrstuvwxyz"));
    take(" ");
    for (const Unit& unit : units) {
      for (const auto spelling : absl::StrSplit(unit.spellings, ',')) {
        if (spelling == word) return unit.factor;
      }
    }
    refuse(word.empty() ? "a unit is missing" : fmt::format("the unit \"{}\" is unknown", word));
  }

  std::string_view text_;
  std::string_view kind_;
  std::string_view examples_;
  std::string tidy_;
  std::string_view rest_;
};

std::optional<absl::Time> calendar_moment(std::string text) {
  absl::AsciiStrToUpper(&text);
  if (text.size() > 10 && text[10] == ' ') text[10] = 'T';
  for (const char* format : {"%E4Y-%m-%dT%H:%M:%E*S %Ez", "%E4Y-%m-%dT%H:%M:%E*S", "%E4Y-%m-%dT%H:%M %Ez",
                             "%E4Y-%m-%dT%H:%M", "%E4Y-%m-%d"}) {
    absl::Time moment;
    if (absl::ParseTime(format, text, absl::LocalTimeZone(), &moment, nullptr)) return moment;
  }
  return std::nullopt;
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  return QuantityReader(text, "a size", "10GiB, 500 MB or 4096").only_term(kSizeUnits);
}

uint64_t parse_count(std::string_view text) {
  return QuantityReader(text, "a count", "1000000, 1,000,000 or 250k").only_term(kCountUnits);
}

std::chrono::seconds parse_duration(std::string_view text) {
  if (tidy_quantity(text) == "0") return {};
  QuantityReader reader(text, "a duration", "90d, 1h30m or 2 weeks");
  if (tidy_quantity(text).ends_with('m') && text.find_first_of("mhH") == std::string_view::npos) {
    reader.refuse("M could be minutes or months");
  }
  uint64_t total = 0;
  do {
    total += reader.term(kDurationUnits);
    if (total > kLongestDuration) reader.refuse("it is over 100 years");
  } while (!reader.done());
  return std::chrono::seconds(total);
}

Time parse_moment(std::string_view text, Time now) {
  std::string tidy = tidy_quantity(text);
  if (tidy == "now") return now;
  if (tidy.ends_with(" ago")) text = text.substr(0, text.find_last_of("aA") - 1);
  if (tidy.find_first_of("-/:") == std::string::npos) {
    return {now.seconds - parse_duration(text).count(), now.nanoseconds};
  }
  if (absl::ascii_isdigit(static_cast<unsigned char>(tidy.front()))) {
    if (const auto moment = calendar_moment(std::move(tidy))) return Time::from(absl::ToTimespec(*moment));
  }
  throw Error(EINVAL, "\"{}\" is not a time; write it like 2027-01-02, 2027-01-02T12:00:00Z or 2h (ago)",
              printable(text));
}

std::string format_size(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; amount >= 1023.95; ++prefix) amount /= 1024;
  std::string number = fmt::format("{:.1f}", amount);
  if (number.ends_with(".0")) number.resize(number.size() - 2);
  return fmt::format("{} {}iB", number, std::string_view("KMGTPE")[prefix]);
}

}  // namespace wardfs
