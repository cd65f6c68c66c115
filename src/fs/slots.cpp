#include "slots.h"

#include <linux/fuse.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "wardfs/base/error.h"

namespace wardfs::fs {
namespace {

constexpr size_t kPageRoom = size_t{64} << 10U;  // A whole page on any architecture.
constexpr size_t kSlotBytes = kLargestTransfer + kPageRoom;
constexpr size_t kAllBytes = kPageRoom + Slots::kCount * kSlotBytes;
// Linux 6.6 has it in flags2, and brought coherent direct writes with it.
constexpr uint32_t kDirectIoAllowMmap = uint32_t{1} << (36U - 32U);

struct InitRequest {
  fuse_in_header header;
  fuse_init_in body;
};

template <typename T>
T load(std::span<const char> bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

}  // namespace

Fd Slots::create() { return Fd::in_memory("wardfs-slots", kAllBytes); }

Slots::Slots(const Fd& memory) : mapping_(memory.get(), kAllBytes) {}

void Slots::negotiate(const Fd& device) {
  must(TEMP_FAILURE_RETRY(read(device.get(), mapping_.bytes().data(), kPageRoom)), "read the kernel's INIT");
  const auto request = load<InitRequest>(mapping_.bytes());
  constexpr uint32_t kNeeded = FUSE_ATOMIC_O_TRUNC | FUSE_HANDLE_KILLPRIV_V2 | FUSE_INIT_EXT;
  constexpr uint32_t kWanted = kNeeded | FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_DO_READDIRPLUS |
                               FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES;
  if ((request.body.flags & kNeeded) != kNeeded)
    throw Error(ENOSYS, "this kernel's FUSE is too old; wardfs needs Linux 6.1");
  struct {
    fuse_out_header header;
    fuse_init_out body;
  } reply{{.len = sizeof reply, .unique = request.header.unique},
          {.major = FUSE_KERNEL_VERSION,
           .minor = 36,
           .max_readahead = request.body.max_readahead,
           .flags = request.body.flags & kWanted,
           .max_background = 256,
           .congestion_threshold = 192,
           .max_write = kLargestTransfer,
           .time_gran = 1,
           .max_pages = static_cast<uint16_t>(kLargestTransfer / static_cast<uint32_t>(getpagesize())),
           .flags2 = request.body.flags2 & kDirectIoAllowMmap}};
  must(write(device.get(), &reply, sizeof reply), "answer the kernel's INIT");
}

std::span<char> Slots::init() const {
  return mapping_.bytes().first(load<fuse_in_header>(mapping_.bytes()).len);
}

bool Slots::direct_writes_are_coherent() const {
  return (load<InitRequest>(mapping_.bytes()).body.flags2 & kDirectIoAllowMmap) != 0;
}

std::span<char> Slots::slot(uint32_t index) const {
  return mapping_.bytes().subspan(kPageRoom + index * kSlotBytes, kSlotBytes);
}

std::span<char> Slots::request(uint32_t index) const {
  return slot(index).first(load<fuse_in_header>(slot(index)).len);
}

void Slots::clear(uint32_t index) const { std::memset(slot(index).data(), 0, sizeof(fuse_in_header::len)); }

void Slots::prepare(uint32_t index) const {
  must(madvise(slot(index).data(), kSlotBytes, MADV_POPULATE_WRITE), "get memory for requests");
}

void Slots::release(uint32_t index) const { madvise(slot(index).data(), kSlotBytes, MADV_REMOVE); }

}  // namespace wardfs::fs
