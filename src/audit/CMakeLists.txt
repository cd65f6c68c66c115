wardfs_layer(audit PUBLIC wardfs_store)
