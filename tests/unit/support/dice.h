#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <string>

namespace wardfs::test {

// Seeded choices that are the same on every platform.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t below(uint64_t limit) { return engine_() % limit; }
  bool one_in(uint64_t odds) { return below(odds) == 0; }
  const auto& pick(const auto& choices) {
    return *std::next(std::begin(choices), static_cast<ptrdiff_t>(below(std::size(choices))));
  }
  std::string bytes(size_t size) {
    std::string out;
    while (out.size() < size) {
      const uint64_t word = engine_();
      out.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    out.resize(size);
    return out;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace wardfs::test
