#include "wardfs/base/text.h"

#include <random>
#include <set>
#include <vector>

#include <absl/time/time.h>
#include <gtest/gtest.h>

namespace wardfs {
namespace {

std::string json_string(std::string_view bytes) {
  std::string out;
  append_json_string(out, bytes);
  return out;
}

TEST(Text, OrdinaryNamesInAnyScriptAreUnchanged) {
  for (const std::string name : {"", "a b/c.txt", "caf\u00e9", "\u6587\u4ef6", "\U0001f600", "\U0010ffff"}) {
    EXPECT_EQ(printable(name), name);
    EXPECT_EQ(json_string(name), '"' + name + '"');
  }
}

TEST(Text, ControlCharactersAreEscaped) {
  const std::string name("a\n\r\t\\\"\x1b[2J\x7f\0", 12);
  EXPECT_EQ(printable(name), R"(a\n\r\t\\"\x1b[2J\x7f\x00)");
  EXPECT_EQ(json_string(name), R"("a\n\r\t\\\"\u001b[2J\u007f\u0000")");
}

TEST(Text, CharactersThatBreakOrReorderALineAreEscaped) {
  const std::string name = "\xc2\x85\xc2\x9b\xd8\x9c\xe2\x80\x8f\xe2\x80\xa8\xe2\x80\xae\xe2\x81\xa9";
  const std::string escaped = R"(\u0085\u009b\u061c\u200f\u2028\u202e\u2069)";
  EXPECT_EQ(printable(name), escaped);
  EXPECT_EQ(json_string(name), '"' + escaped + '"');
}

TEST(Text, BytesThatAreNotUtf8AreEscapedOneByOne) {
  EXPECT_EQ(json_string("\xff\x80"), R"("\udcff\udc80")");
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");                    // Overlong.
  EXPECT_EQ(printable("\xe0\x9f\xbf"), R"(\xe0\x9f\xbf)");            // Overlong.
  EXPECT_EQ(printable("\xed\xb2\x80"), R"(\xed\xb2\x80)");            // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");    // Past U+10FFFF.
  EXPECT_EQ(printable("\xe6\x96/\xe6\x96"), R"(\xe6\x96/\xe6\x96)");  // Cut short.
}

TEST(Text, DifferentNamesNeverLookAlike) {
  const std::string_view alphabet = "\\\"nxu9b\n\xc2\x9b\xe2\x80\xae";
  std::vector<std::string> names{""};
  for (size_t next = 0; names[next].size() < 4; ++next) {
    for (const char byte : alphabet) names.push_back(names[next] + byte);
  }
  std::set<std::string> shown;
  std::set<std::string> quoted;
  for (const std::string& name : names) {
    shown.insert(printable(name));
    quoted.insert(json_string(name));
  }
  EXPECT_EQ(shown.size(), names.size());
  EXPECT_EQ(quoted.size(), names.size());
}

TEST(Text, TimesAreUtcAndCutToTheMicrosecond) {
  EXPECT_EQ(rfc3339({}), "1970-01-01T00:00:00.000000Z");
  EXPECT_EQ(rfc3339({-1, 999'999'999}), "1969-12-31T23:59:59.999999Z");
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    const Time time{static_cast<int64_t>(random() % 20'000'000'000) - 5'000'000'000,
                    static_cast<uint32_t>(random() % 1'000'000'000)};
    ASSERT_EQ(rfc3339(time), absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::TimeFromTimespec(time.spec()),
                                              absl::UTCTimeZone()));
  }
}

}  // namespace
}  // namespace wardfs
