wardfs_layer(policy PUBLIC wardfs_base PRIVATE absl::inlined_vector)
