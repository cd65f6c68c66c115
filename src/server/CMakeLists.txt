find_package(nlohmann_json REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
# Static, because each shared library slows the start of every command.
find_library(WARDFS_LIBEVENT libevent.a REQUIRED)
wardfs_layer(server PUBLIC wardfs_fs wardfs_transfer wardfs_config nlohmann_json::nlohmann_json
             PRIVATE PkgConfig::prometheus ${WARDFS_LIBEVENT})
target_compile_definitions(wardfs_server PUBLIC WARDFS_VERSION="${PROJECT_VERSION}")
