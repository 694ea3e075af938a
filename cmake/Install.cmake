include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clnet)
install(TARGETS clnet EXPORT clnet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS clnet_static clnet-run)
install(DIRECTORY include/clnet TYPE INCLUDE)
install(EXPORT clnet NAMESPACE clnet:: FILE clnet-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clnet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/clnet-config-version.cmake DESTINATION ${package_folder})

# The paths in clnet.pc start from its own folder, so that it holds under any prefix.
file(RELATIVE_PATH headers_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/clnet.pc.in clnet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/clnet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A wheel cannot hold links, so it has the library under its plain name.
if(SKBUILD)
  install(PROGRAMS $<TARGET_FILE:clnet> DESTINATION clnet RENAME libclnet.so COMPONENT python)
endif()
