# What `cmake --install` puts under a prefix. See docs/install.md.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS clnet EXPORT clnet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS clnet-run)
install(DIRECTORY include/clnet TYPE INCLUDE)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/clnet PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs TYPE DOC)
# The manual links to the examples, which lie apart since slim systems drop the doc folder.
file(RELATIVE_PATH to_examples ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/clnet/examples)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
file(CREATE_LINK ${to_examples} ${PROJECT_BINARY_DIR}/links/examples SYMBOLIC)
install(DIRECTORY ${PROJECT_BINARY_DIR}/links/ TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

# The static library is one object, in which all but the public names are local. A program may have
# its own copy of the ONNX reader, which would otherwise clash.
set(static_library ${PROJECT_BINARY_DIR}/libclnet.a)
add_custom_command(
  OUTPUT ${static_library}
  COMMAND ${CMAKE_LINKER} -r -o clnet.o --whole-archive $<TARGET_FILE:clnet_internal>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden clnet.o
  COMMAND ${CMAKE_COMMAND} -E rm -f ${static_library}
  COMMAND ${CMAKE_AR} rcs ${static_library} clnet.o
  DEPENDS clnet_internal)
install(FILES ${static_library} TYPE LIB)

set(man_page ${PROJECT_BINARY_DIR}/clnet-run.1)
add_executable(write-man-page tools/man/write_page.c tools/clnet-run/option_table.c)
target_include_directories(write-man-page PRIVATE include)
configure_file(tools/man/clnet-run.1.in clnet-run.1.in @ONLY)
add_custom_command(
  OUTPUT ${man_page}
  COMMAND write-man-page < ${man_page}.in > ${man_page}
  DEPENDS write-man-page ${man_page}.in)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_custom_target(installed-files ALL DEPENDS ${static_library} ${man_page})
add_dependencies(installed-files clnet clnet-run)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clnet)
install(EXPORT clnet NAMESPACE clnet:: FILE clnet-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clnet-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/clnet-config-version.cmake DESTINATION ${package_folder})

# clnet.pc starts its paths from its own folder, and gives programs a run path, so that it holds
# wherever the prefix is or moves. Under /usr, which the loader searches, it does neither.
function(write_pkg_config folder libraries headers link_flags)
  configure_file(cmake/clnet.pc.in pkgconfig/${folder}/clnet.pc @ONLY)
endfunction()
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
write_pkg_config(anywhere "\${pcfiledir}/.." "\${libdir}/${to_headers}"
                 "-L\${libdir} -Wl,-rpath,\${libdir}")
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY /usr OUTPUT_VARIABLE usr_libraries)
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_INCLUDEDIR BASE_DIRECTORY /usr OUTPUT_VARIABLE usr_headers)
write_pkg_config(usr ${usr_libraries} ${usr_headers} "-L\${libdir}")
# Only the install script knows the prefix.
install(CODE [[
  set(pkg_config_folder anywhere)
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
    set(pkg_config_folder usr)
  endif()]])
install(FILES "${PROJECT_BINARY_DIR}/pkgconfig/\${pkg_config_folder}/clnet.pc"
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
