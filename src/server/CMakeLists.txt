find_package(nlohmann_json REQUIRED)
wardfs_layer(server PUBLIC wardfs_fs wardfs_transfer wardfs_config nlohmann_json::nlohmann_json)
target_compile_definitions(wardfs_server PUBLIC WARDFS_VERSION="${PROJECT_VERSION}")
