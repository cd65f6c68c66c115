find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET rocksdb)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
wardfs_layer(store PUBLIC wardfs_base PRIVATE OpenSSL::Crypto PkgConfig::rocksdb PkgConfig::zstd)
