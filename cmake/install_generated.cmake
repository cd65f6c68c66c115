# Runs while installing, with the variables that install.cmake sets.
foreach(folder IN ITEMS bindir datadir mandir)
  cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
endforeach()
set(WARDFS ${bindir}/wardfs)
file(REMOVE_RECURSE ${drafts})
file(MAKE_DIRECTORY ${drafts})

execute_process(COMMAND ${program} manual OUTPUT_FILE ${drafts}/wardfs.1 COMMAND_ERROR_IS_FATAL ANY)
file(INSTALL ${drafts}/wardfs.1 DESTINATION ${mandir}/man1)
execute_process(COMMAND ${program} completion OUTPUT_FILE ${drafts}/wardfs COMMAND_ERROR_IS_FATAL ANY)
file(INSTALL ${drafts}/wardfs DESTINATION ${datadir}/bash-completion/completions)

foreach(unit IN ITEMS wardfs.service wardfs-init.service)
  configure_file(${source}/systemd/${unit}.in ${drafts}/${unit} @ONLY)
  file(INSTALL ${drafts}/${unit} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/systemd/system)
endforeach()

# mount(8) looks only in /sbin, and wardfs only in /etc. An installation that is not the system's keeps to its prefix.
set(system ${CMAKE_INSTALL_PREFIX})
if(CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?/?$")
  set(system "")
endif()
configure_file(${source}/systemd/mount.wardfs.in ${drafts}/mount.wardfs @ONLY)
configure_file(${source}/systemd/mount.wardfs.in ${drafts}/mount.fuse.wardfs @ONLY)
file(INSTALL ${drafts}/mount.wardfs ${drafts}/mount.fuse.wardfs ${source}/systemd/umount.fuse.wardfs
     DESTINATION ${system}/sbin TYPE PROGRAM)
if(NOT EXISTS $ENV{DESTDIR}${system}/etc/wardfs/config.yaml)
  file(INSTALL ${source}/systemd/examples/config.yaml DESTINATION ${system}/etc/wardfs)
endif()
