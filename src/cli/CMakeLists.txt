find_package(CLI11 REQUIRED)
wardfs_layer(cli PUBLIC wardfs_server PRIVATE wardfs_confine CLI11::CLI11)

add_executable(wardfs main.cpp)
target_link_libraries(wardfs PRIVATE wardfs_cli)
wardfs_strict(wardfs)
