# clnet-run's way to MPI is a module, so the program is the same with and without it.
include(GNUInstallDirs)
set(module_folder ${CMAKE_INSTALL_LIBDIR}/clnet)
file(RELATIVE_PATH module_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/clnet)
set_property(SOURCE tools/clnet-run/ranks.c PROPERTY
  COMPILE_DEFINITIONS MPI_MODULE_FOLDER="${module_from_program}")
target_link_libraries(runner_objects PUBLIC ${CMAKE_DL_LIBS})

if(CLNET_MPI AND NOT SKBUILD)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT CLNET_MPI OR NOT MPI_C_FOUND)
  message(STATUS "Building without MPI, so clnet-run will refuse to be started as several ranks")
  file(REMOVE ${PROJECT_BINARY_DIR}/clnet-mpi.so)
  return()
endif()

add_library(clnet-mpi MODULE tools/clnet-run/mpi/module.c)
target_include_directories(clnet-mpi PRIVATE include)
target_link_libraries(clnet-mpi PRIVATE MPI::MPI_C)
set_target_properties(clnet-mpi PROPERTIES PREFIX "" BUILD_WITH_INSTALL_RPATH ON)
add_dependencies(clnet-run clnet-mpi)
install(TARGETS clnet-mpi DESTINATION ${module_folder})
