#include "pack_writer.h"

#include "database.h"
#include "wardfs/base/codec.h"
#include "wardfs/store/room.h"

namespace wardfs::store {

void PackWriter::add(const BlobId& id, std::string sealed) {
  constexpr uint32_t kFullPack = uint32_t{32} << 20U;
  if (!draft_) draft_ = packs_->draft();
  const Place place{.offset = size_, .size = static_cast<uint32_t>(sealed.size())};
  draft_->add(std::move(sealed));
  placed_.emplace_back(id, place);
  size_ += place.size;
  if (size_ >= kFullPack) flush();
}

void PackWriter::flush() {
  if (!draft_) return;
  const uint64_t pack = draft_->finish();
  rocksdb::WriteBatch batch;
  for (auto& [id, place] : placed_) {
    place.pack = pack;
    check(batch.Put(database_->handle(Family::index), view_of(id), encode(place)), "index a blob");
  }
  room_->claim(2 * batch.GetDataSize(), Need::essential);
  database_->write(batch);
  draft_.reset();
  placed_.clear();
  size_ = 0;
}

}  // namespace wardfs::store
