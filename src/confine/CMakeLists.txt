find_package(Threads REQUIRED)
wardfs_layer(confine PUBLIC wardfs_config PRIVATE Threads::Threads)
