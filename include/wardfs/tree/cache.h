#pragma once

#include "wardfs/base/lru.h"

namespace wardfs::tree {

// Of the one cache of directory and inode nodes that all trees share.
CacheUse node_cache_use();

}  // namespace wardfs::tree
