#include "wardfs/tree/extents.h"

#include <algorithm>

#include "wardfs/tree/inode.h"

namespace wardfs::tree {

void Extents::fetch(std::span<char> out) const {
  // Holes read as zeros, but a range that pieces tile needs no clearing first.
  uint64_t covered = offset_;
  for (const Piece& piece : pieces_) {
    if (piece.offset <= covered) covered = std::max(covered, piece.offset + piece.size);
  }
  if (covered < offset_ + size_) std::fill(&out[covered - offset_], out.data() + size_, '\0');
  for (const Piece& piece : pieces_) fetch(piece, out);
}

void Extents::fetch(const Piece& piece, std::span<char> out) const {
  const uint64_t first = std::max(piece.offset, offset_);
  const uint64_t end = std::min(piece.offset + piece.size, offset_ + size_);
  const std::span<char> wanted = out.subspan(first - offset_, end - first);
  const auto* blob = std::get_if<store::BlobId>(&piece.source);
  const auto* data = std::get_if<store::Journal::Data>(&piece.source);
  const auto read = [&](std::span<char> whole) {
    blob != nullptr ? blobs_->get(*blob, whole) : data->read(whole);
  };
  if (blob == nullptr && data == nullptr) {
    std::fill(wanted.begin(), wanted.end(), '\0');
  } else if (wanted.size() == piece.size) {
    read(wanted);
  } else {
    // A piece opens only whole, and the next small read usually wants more of the same chunk.
    thread_local std::vector<char> whole(kChunkSize);
    thread_local std::optional<store::BlobId> held;
    if (blob == nullptr || held != *blob) {
      held.reset();
      read({whole.data(), piece.size});
      if (blob != nullptr) held = *blob;
    }
    std::copy_n(&whole[first - piece.offset], wanted.size(), wanted.begin());
  }
}

}  // namespace wardfs::tree
