#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "packs.h"
#include "wardfs/store/blobs.h"

namespace wardfs::store {

// Fills packs with sealed blobs, and enters each in the index once its pack is stored.
class PackWriter {
 public:
  PackWriter(Database& database, Packs& packs, Room& room)
      : database_(&database), packs_(&packs), room_(&room) {}

  void add(const BlobId& id, std::string sealed);
  void flush();

 private:
  Database* database_;
  Packs* packs_;
  Room* room_;
  std::unique_ptr<Packs::Draft> draft_;
  uint32_t size_ = 0;
  std::vector<std::pair<BlobId, Place>> placed_;
};

}  // namespace wardfs::store
