pkg_check_modules(transfer REQUIRED IMPORTED_TARGET libarchive libgit2)
wardfs_layer(transfer PUBLIC wardfs_workspace PRIVATE PkgConfig::transfer)
