wardfs_layer(tree PUBLIC wardfs_store)
