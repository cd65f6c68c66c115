pkg_check_modules(fuse3 REQUIRED IMPORTED_TARGET fuse3>=3.14)
wardfs_layer(fs PUBLIC wardfs_workspace PRIVATE PkgConfig::fuse3)
target_compile_definitions(wardfs_fs PRIVATE FUSE_USE_VERSION=312)
