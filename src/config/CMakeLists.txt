wardfs_layer(config PUBLIC wardfs_base)
