include(GNUInstallDirs)

install(TARGETS wardfs)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY examples/ monitoring systemd/examples/ DESTINATION ${CMAKE_INSTALL_DATADIR}/wardfs)
# These are made while installing, since `cmake --install --prefix` and CPack each pick their own prefix.
install(CODE "
  set(source [[${PROJECT_SOURCE_DIR}]])
  set(program [[$<TARGET_FILE:wardfs>]])
  set(drafts [[${PROJECT_BINARY_DIR}/install-drafts]])
  set(bindir [[${CMAKE_INSTALL_BINDIR}]])
  set(datadir [[${CMAKE_INSTALL_DATADIR}]])
  set(mandir [[${CMAKE_INSTALL_MANDIR}]])
  include([[${CMAKE_CURRENT_LIST_DIR}/install_generated.cmake]])")
