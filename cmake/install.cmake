# `cmake --install` and the Debian package. Both package files find the rest relative to themselves.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(calve_shared PROPERTIES EXPORT_NAME calve)
install(TARGETS calve calve_static)
install(TARGETS calve_shared EXPORT calve INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/calve TYPE INCLUDE)
install(FILES cli/calve.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES cli/completion/calve.bash RENAME calve
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES cli/completion/calve.zsh RENAME _calve DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES LICENSE TYPE DOC)

install(EXPORT calve NAMESPACE calve:: FILE calve-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/calve)
write_basic_package_version_file(calve-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/calve-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/calve)

file(RELATIVE_PATH includes_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN DEPS_LDFLAGS " " private_libraries)
configure_file(cmake/calve.pc.in calve.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/calve.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Calve developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Apache Iceberg engine where deleted rows stay deleted")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Reads, changes, checks and maintains Iceberg tables, as a command and a C library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libcurl4, libedit2, libexpat1, libpq5, libssl3, tzdata")
set(CPACK_STRIP_FILES ON)
include(CPack)
