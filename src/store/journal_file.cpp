#include "journal_file.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "wardfs/base/codec.h"
#include "wardfs/base/error.h"

namespace wardfs::store {
namespace {

constexpr size_t kWord = sizeof(uint32_t);
constexpr uint32_t kFirstFrame = sizeof(Salt) + JournalFile::kFrameOverhead;
constexpr uint64_t kMarkNonce = uint64_t{1} << 63U;
// From this size, one write(2) costs less than the page faults of the mapping.
constexpr size_t kLargeFrame = 4096;
// The disk starts on a stream of writes while it lasts, so that the fsync at its end finds little to do.
constexpr uint32_t kFlushStep = uint32_t{8} << 20U;

constexpr uint32_t kSmallSync = uint32_t{128} << 10U;

void put_word(char* out, uint32_t word) {
  word = htole32(word);
  std::memcpy(out, &word, kWord);
}

uint32_t get_word(const char* in) {
  uint32_t word = 0;
  std::memcpy(&word, in, kWord);
  return le32toh(word);
}

std::span<char> frame_buffer(size_t size) {
  thread_local std::vector<char> buffer;
  if (buffer.size() < size) buffer.resize(size);
  return {buffer.data(), size};
}

}  // namespace

JournalFile::JournalFile(std::filesystem::path path, Fd fd, const Salt& salt, const Sealer& sealer)
    : path_(std::move(path)),
      fd_(std::move(fd)),
      salt_(salt),
      key_(sealer.key_for(salt)),
      cipher_(key_),
      end_(kFirstFrame) {}

std::shared_ptr<JournalFile> JournalFile::create(const std::filesystem::path& path, const Sealer& sealer,
                                                 size_t size) {
  Salt salt{};
  fill_random(salt);
  auto file = std::make_shared<JournalFile>(path, Fd::open(path, O_RDWR | O_CREAT | O_TRUNC), salt, sealer);
  if (const int code = posix_fallocate(file->fd_.get(), 0, static_cast<off_t>(size)); code != 0) {
    unlink(path.c_str());
    throw Error(code == EDQUOT ? ENOSPC : code, "cannot grow the journal: {}", errno_text(code));
  }
  write_fully_at(file->fd_.get(), view_of(salt), 0);
  file->mapping_ = Mapping(file->fd_.get(), size);
  // Read-ahead would bring large folios, and one small entry would then make fsync write a whole one.
  madvise(file->mapping_.bytes().data(), size, MADV_RANDOM);
  return file;
}

std::shared_ptr<JournalFile> JournalFile::open(const std::filesystem::path& path, const Sealer& sealer) {
  Fd fd = Fd::open(path, O_RDWR);
  std::array<char, kFirstFrame> start{};
  read_fully_at(fd.get(), start, 0);
  auto file = std::make_shared<JournalFile>(path, std::move(fd), decode<Salt>(view_of(start)), sealer);
  const uint32_t mark = get_word(&start[sizeof(Salt)]);
  const std::string_view tag = view_of(start).substr(sizeof(Salt) + kWord);
  if (file->cipher_.open(kMarkNonce | mark, {}, tag, start.data())) {
    file->marked_ = mark;
  } else if (mark != 0) {
    file->marked_ = kFirstFrame + 1;  // The salt or the mark is damaged, but the header was on disk.
  }
  return file;
}

std::string JournalFile::context_of(std::string_view word, bool is_data) const {
  return is_data ? std::string(word) : encode(last_entry_).append(word);
}

void JournalFile::replay(const std::function<bool(std::string_view)>& visit) {
  const size_t file_size = std::filesystem::file_size(path_);
  if (file_size <= kFirstFrame) return;
  const Mapping mapping(fd_.get(), file_size);
  const std::string_view bytes(mapping.bytes().data(), file_size);
  std::string plain;
  while (end_ + kFrameOverhead <= bytes.size()) {
    const std::string_view word = bytes.substr(end_, kWord);
    const uint32_t size = get_word(word.data()) / 2;
    const bool is_data = get_word(word.data()) % 2 != 0;
    const size_t next = end_ + kFrameOverhead + size;
    if (next > bytes.size()) break;
    // Data known to be on disk is checked when it is read, so that its damage costs only its own file.
    if (!is_data || next >= marked_) {
      plain.resize(size);
      if (!cipher_.open(end_, context_of(word, is_data), bytes.substr(end_ + kWord, size + Cipher::kTagSize),
                        plain.data()))
        break;
      if (!is_data && !visit(plain)) break;
    }
    if (!is_data) last_entry_ = end_;
    end_ = static_cast<uint32_t>(next);
  }
}

uint32_t JournalFile::append(std::string_view bytes, bool is_data) {
  const uint32_t offset = end_;
  const size_t size = kFrameOverhead + bytes.size();
  const bool large = size >= kLargeFrame && offset + size > prepared_;
  const std::span<char> frame = large ? frame_buffer(size) : mapping_.bytes().subspan(offset, size);
  put_word(frame.data(), static_cast<uint32_t>(bytes.size() * 2 + (is_data ? 1 : 0)));
  cipher_.seal(offset, context_of({frame.data(), kWord}, is_data), bytes, &frame[kWord]);
  if (large) write_fully_at(fd_.get(), {frame.data(), size}, offset);
  if (!is_data) last_entry_ = offset;
  end_ = static_cast<uint32_t>(offset + size);
  if (offset - flushed_ >= kFlushStep) {
    sync_file_range(fd_.get(), flushed_, kFlushStep, SYNC_FILE_RANGE_WRITE);
    flushed_ += kFlushStep;
  }
  return offset;
}

// Under a workload that syncs often, the steps are long. One sync then writes the zeros of a whole step, and
// the next many find their blocks written already, which spares each a commit of the host's own journal.
void JournalFile::prepare() {
  constexpr size_t kAhead = size_t{32} << 10U;
  constexpr uint32_t kOften = 4;
  static const auto page = static_cast<size_t>(getpagesize());
  const std::span<char> bytes = mapping_.bytes();
  if (prepared_ >= std::min(bytes.size(), end_ + kAhead)) return;
  const size_t start = std::max(prepared_, end_ / page * page);
  const size_t step = std::min(small_syncs_ >= kOften ? 32 * kAhead : 2 * page, bytes.size() - start);
  if (madvise(bytes.data() + start, step, MADV_POPULATE_WRITE) == 0) prepared_ = start + step;
}

void JournalFile::read(uint32_t offset, std::span<char> out) const {
  const std::span<char> buffer = frame_buffer(kFrameOverhead + out.size());
  const std::string_view frame(buffer.data(), read_fully_at(fd_.get(), buffer, offset));
  if (frame.size() != buffer.size() ||
      !Cipher(key_).open(offset, frame.substr(0, kWord), frame.substr(kWord), out.data())) {
    throw Damage("data in " + path_.native());
  }
}

void JournalFile::sync() {
  const uint32_t wanted = end_;
  const std::lock_guard lock(sync_mutex_);
  // The kernel reports a failed write-back once and forgets the pages, so the failure is kept here.
  if (synced_ < wanted && sync_error_ == 0) {
    const uint32_t reached = end_;
    if (fdatasync(fd_.get()) < 0) {
      sync_error_ = errno;
    } else {
      if (synced_ == 0) sync_directory(path_.parent_path());
      small_syncs_ = reached - synced_ < kSmallSync ? small_syncs_ + 1 : 0;
      synced_ = reached;
    }
  }
  if (sync_error_ != 0)
    throw Error(sync_error_, "cannot sync {}: {}", path_.native(), errno_text(sync_error_));
}

void JournalFile::mark() {
  const std::lock_guard lock(sync_mutex_);
  if (synced_ <= marked_) return;
  std::array<char, kFrameOverhead> mark{};
  put_word(mark.data(), synced_);
  Cipher(key_).seal(kMarkNonce | synced_, {}, "", &mark[kWord]);
  write_fully_at(fd_.get(), view_of(mark), sizeof(Salt));
  marked_ = synced_;
}

std::string JournalFile::ending() const { return encode(salt_, end()); }

}  // namespace wardfs::store
