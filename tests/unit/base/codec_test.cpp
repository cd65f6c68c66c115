#include "wardfs/base/codec.h"

#include <gtest/gtest.h>

namespace wardfs {
namespace {

enum class Shade : uint8_t { dark = 200 };

struct Sample {
  int64_t number = 0;
  Shade shade{};
  std::string text;
  std::array<char, 2> raw{};
  std::optional<uint32_t> maybe;
  std::vector<bool> flags;
  std::map<std::string, int> named;

  friend bool operator==(const Sample&, const Sample&) = default;
  static void fields(auto& self, auto& codec) {
    codec(self.number, self.shade, self.text, self.raw, self.maybe, self.flags, self.named);
  }
};

Sample sample() { return {-2, Shade::dark, "ab", {'x', 'y'}, 300, {true, false}, {{"k", 1}}}; }

TEST(Codec, TheStoredBytesAreFixed) {
  const std::string stored{3, '\xc8', 1, 2, 'a', 'b', 'x', 'y', 1, '\xac', 2, 2, 1, 0, 1, 1, 'k', 2};
  EXPECT_EQ(encode(sample()), stored);
  EXPECT_EQ(decode<Sample>(stored), sample());
}

TEST(Codec, IntegersOfEveryWidthComeBack) {
  for (unsigned shift = 0; shift < 64; ++shift) {
    const uint64_t power = uint64_t{1} << shift;
    for (const uint64_t value : {power - 1, power, ~power, ~(power - 1)}) {
      EXPECT_EQ(decode<uint64_t>(encode(value)), value);
      EXPECT_EQ(decode<int64_t>(encode(static_cast<int64_t>(value))), static_cast<int64_t>(value));
    }
  }
}

TEST(Codec, InputCutShortAnywhereIsRefused) {
  const std::string stored = encode(sample());
  for (size_t size = 0; size < stored.size(); ++size) {
    EXPECT_THROW(decode<Sample>(stored.substr(0, size)), Error) << size;
  }
}

TEST(Codec, AnUnsignedNumberTooLargeForItsTypeIsRefused) {
  EXPECT_THROW(decode<uint8_t>(encode(256U)), Error);
  EXPECT_THROW(decode<bool>(encode(2U)), Error);
  EXPECT_THROW(decode<uint64_t>(std::string(11, '\x80') + '\1'), Error);
}

TEST(Codec, ACountBeyondTheInputIsRefused) {
  const std::string count = encode(uint64_t{1} << 60U);
  EXPECT_THROW(decode<std::string>(count), Error);
  EXPECT_THROW(decode<std::vector<int>>(count), Error);
}

}  // namespace
}  // namespace wardfs
