find_package(Threads REQUIRED)
wardfs_layer(confine PUBLIC wardfs_base PRIVATE Threads::Threads)
