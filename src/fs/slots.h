#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "wardfs/base/file.h"

namespace wardfs::fs {

inline constexpr uint32_t kLargestTransfer = uint32_t{1} << 20U;

// A connection's shared memory: the kernel's INIT request, and a slot for each request in progress. The
// kernel copies a request straight into a slot, so one that has been read is never only in a process that can
// die.
class Slots {
 public:
  static constexpr uint32_t kCount = 32;

  static Fd create();
  explicit Slots(const Fd& memory);

  // Reads INIT, keeps it and answers it. libfuse could answer, but 3.14 knows too few of the flags.
  void negotiate(const Fd& device);
  [[nodiscard]] std::span<char> init() const;
  // Whether a write that bypasses the page cache first writes back and drops the pages that it overlaps.
  [[nodiscard]] bool direct_writes_are_coherent() const;

  [[nodiscard]] std::span<char> slot(uint32_t index) const;
  // The request in a slot, which is empty once `clear` has been called.
  [[nodiscard]] std::span<char> request(uint32_t index) const;
  void clear(uint32_t index) const;

  // A page fault while a fatal signal is pending would make the kernel fail the request that it is copying,
  // so a slot is made resident before use.
  void prepare(uint32_t index) const;
  void release(uint32_t index) const;

 private:
  Mapping mapping_;
};

}  // namespace wardfs::fs
