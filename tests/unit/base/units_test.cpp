#include "wardfs/base/units.h"

#include <gmock/gmock.h>

#include "support/refusal.h"

namespace wardfs {
namespace {

using test::refusal_of;
using testing::HasSubstr;

TEST(Units, SizesAreReadAsPeopleTypeThem) {
  for (const auto& [text, bytes] :
       std::initializer_list<std::pair<const char*, uint64_t>>{{"4096", 4096},
                                                               {"10GiB", 10ULL << 30U},
                                                               {"10 GB", 10'000'000'000},
                                                               {" 10\u00a0gb ", 10'000'000'000},
                                                               {"1.5g", 3ULL << 29U},
                                                               {".5Mi", 1U << 19U},
                                                               {"1,000 kB", 1'000'000},
                                                               {"12 bytes", 12},
                                                               {"0", 0}}) {
    EXPECT_EQ(parse_size(text), bytes) << text;
  }
}

TEST(Units, AnAmbiguousOrMalformedSizeIsRefusedWithItsCause) {
  for (const auto& row :
       std::initializer_list<std::pair<const char*, const char*>>{{"1,5 GB", "takes a dot"},
                                                                  {"0,500 GB", "takes a dot"},
                                                                  {"1.000", "whole number"},
                                                                  {"-1", "negative"},
                                                                  {"", "number is missing"},
                                                                  {"10 gigs", "\"gigs\" is unknown"},
                                                                  {"1G 5M", "follows"},
                                                                  {"99999PiB", "too large"},
                                                                  {"18446744073709551617", "too large"},
                                                                  {"0x10", "unknown"}}) {
    EXPECT_THAT(refusal_of([&] { parse_size(row.first); }), HasSubstr(row.second));
  }
}

TEST(Units, CountsMayBeGroupedInThrees) {
  for (const char* text : {"1000000", "1_000_000", "1,000,000", "1 000 000", "1M", "1000k"}) {
    EXPECT_EQ(parse_count(text), 1'000'000) << text;
  }
  for (const char* text : {"1.000.000", "1,00", "1GB"}) EXPECT_THROW(parse_count(text), Error) << text;
}

TEST(Units, DurationsAddTheirTermsAndNeedAUnit) {
  EXPECT_EQ(parse_duration("90d"), std::chrono::days(90));
  EXPECT_EQ(parse_duration("1H30M"), std::chrono::minutes(90));
  EXPECT_EQ(parse_duration("1.5 hours"), std::chrono::minutes(90));
  EXPECT_EQ(parse_duration("2 Weeks 1 day"), std::chrono::days(15));
  for (const char* text : {"90", "3M", "3M ", "3 months", "5ms", "", "101y"}) {
    EXPECT_THROW(parse_duration(text), Error) << text;
  }
}

TEST(Units, AMomentIsATimeOrCountsBackFromNow) {
  const Time now{10'000, 7};
  EXPECT_EQ(parse_moment("2h", now), (Time{2'800, 7}));
  EXPECT_EQ(parse_moment("2 hours ago", now), (Time{2'800, 7}));
  EXPECT_EQ(parse_moment("1970-01-02T00:00:00.25Z", now), (Time{86'400, 250'000'000}));
  EXPECT_EQ(parse_moment("1970-01-02 01:00+01:00", now), (Time{86'400, 0}));
  std::tm midnight{.tm_mday = 2, .tm_mon = 0, .tm_year = 127, .tm_isdst = -1};
  EXPECT_EQ(parse_moment("2027-01-02", now).seconds, std::mktime(&midnight));
  for (const char* text : {"01/02/2027", "01-02-27", "2027-02-30", "infinite-past", "12:00", ""}) {
    EXPECT_THROW(parse_moment(text, now), Error) << text;
  }
}

TEST(Units, SizesArePrintedInTheLargestUnitThatFits) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(3ULL << 29U), "1.5 GiB");
  EXPECT_EQ(format_size((1U << 20U) - 1), "1 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16 EiB");
}

}  // namespace
}  // namespace wardfs
