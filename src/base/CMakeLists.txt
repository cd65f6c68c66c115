find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
wardfs_layer(base PUBLIC fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::btree absl::strings absl::time
             PRIVATE spdlog::spdlog yaml-cpp)
