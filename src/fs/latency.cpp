#include "wardfs/fs/latency.h"

#include <linux/fuse.h>

#include <algorithm>
#include <atomic>

#include "stopwatch.h"

namespace wardfs::fs {
namespace {

struct Histogram {
  std::array<std::atomic<uint64_t>, kLatencyBoundsUs.size() + 1> counts;
  std::atomic<int64_t> nanoseconds;
};
std::array<Histogram, 64> histograms_by_opcode;

const auto& timed_opcodes() {
  using audit::Op;
  static const std::map<fuse_opcode, audit::Op> ops{{FUSE_LOOKUP, Op::lookup},
                                                    {FUSE_GETATTR, Op::getattr},
                                                    {FUSE_SETATTR, Op::setattr},
                                                    {FUSE_READLINK, Op::readlink},
                                                    {FUSE_SYMLINK, Op::symlink},
                                                    {FUSE_MKNOD, Op::mknod},
                                                    {FUSE_MKDIR, Op::mkdir},
                                                    {FUSE_UNLINK, Op::unlink},
                                                    {FUSE_RMDIR, Op::rmdir},
                                                    {FUSE_RENAME, Op::rename},
                                                    {FUSE_RENAME2, Op::rename},
                                                    {FUSE_LINK, Op::link},
                                                    {FUSE_OPEN, Op::open},
                                                    {FUSE_READ, Op::read},
                                                    {FUSE_WRITE, Op::write},
                                                    {FUSE_STATFS, Op::statfs},
                                                    {FUSE_RELEASE, Op::release},
                                                    {FUSE_FSYNC, Op::fsync},
                                                    {FUSE_SETXATTR, Op::setxattr},
                                                    {FUSE_GETXATTR, Op::getxattr},
                                                    {FUSE_LISTXATTR, Op::listxattr},
                                                    {FUSE_REMOVEXATTR, Op::removexattr},
                                                    {FUSE_OPENDIR, Op::opendir},
                                                    {FUSE_READDIR, Op::readdir},
                                                    {FUSE_READDIRPLUS, Op::readdir},
                                                    {FUSE_RELEASEDIR, Op::releasedir},
                                                    {FUSE_FSYNCDIR, Op::fsyncdir},
                                                    {FUSE_CREATE, Op::create},
                                                    {FUSE_FALLOCATE, Op::fallocate},
                                                    {FUSE_LSEEK, Op::lseek},
                                                    {FUSE_COPY_FILE_RANGE, Op::copy_file_range}};
  return ops;
}

}  // namespace

void Stopwatch::stop() const {
  if (opcode_ >= histograms_by_opcode.size()) return;
  const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - start_;
  const auto* bound = std::lower_bound(kLatencyBoundsUs.begin(), kLatencyBoundsUs.end(),
                                       std::chrono::ceil<std::chrono::microseconds>(taken).count());
  Histogram& histogram = histograms_by_opcode[opcode_];
  ++histogram.counts[static_cast<size_t>(bound - kLatencyBoundsUs.begin())];
  histogram.nanoseconds += taken.count();
}

void measure_latencies() { Stopwatch::enabled = true; }

std::map<audit::Op, Latency> latencies() {
  std::map<audit::Op, Latency> seen;
  for (const auto& [opcode, op] : timed_opcodes()) {
    const Histogram& histogram = histograms_by_opcode.at(opcode);
    if (histogram.nanoseconds == 0) continue;
    Latency& latency = seen[op];
    latency.total += std::chrono::nanoseconds(histogram.nanoseconds);
    for (size_t bucket = 0; bucket < latency.counts.size(); ++bucket)
      latency.counts[bucket] += histogram.counts[bucket];
  }
  return seen;
}

}  // namespace wardfs::fs
