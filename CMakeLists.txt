cmake_minimum_required(VERSION 3.20)
project(clnet VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "OpenCL runtime that simulates and trains neural networks")

option(CLNET_TESTS "Build the tests, where cmocka is installed" ON)
option(CLNET_MPI "Let clnet-run work as several ranks, where MPI is installed" ON)
option(CLNET_WERROR "Treat warnings as errors" OFF)
option(CLNET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CLNET_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(CLNET_FUZZ "Build clnet-fuzz, with the sanitizers and clang's libFuzzer" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# On a cluster, BLAS and MPI are seldom in a folder that the loader searches.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME clnet)

add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wconversion -Wshadow)
if(CLNET_WERROR)
  add_compile_options(-Werror)
endif()
if(CLNET_SANITIZE OR CLNET_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(CLNET_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
if(CLNET_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  set_source_files_properties(src/base/arena.c PROPERTIES
    COMPILE_DEFINITIONS CN_ARENA_SEPARATE_BLOCKS)
endif()

include(cmake/Dependencies.cmake)

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels_cl/*.cl)
set(embedded_kernels ${PROJECT_BINARY_DIR}/embedded_kernels.c)
add_custom_command(
  OUTPUT ${embedded_kernels}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/kernels_cl -DOUTPUT=${embedded_kernels}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  DEPENDS ${kernel_sources} cmake/EmbedKernels.cmake)

file(GLOB library_sources CONFIGURE_DEPENDS src/*/*.c)
add_library(clnet_objects OBJECT ${library_sources} ${embedded_kernels})
target_include_directories(clnet_objects PRIVATE include src)
target_compile_definitions(clnet_objects PRIVATE CLNET_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(clnet_objects PRIVATE clnet_dependencies)
include(cmake/Onnx.cmake)

add_library(clnet SHARED $<TARGET_OBJECTS:clnet_objects>)
# The tests reach into this one, so it is not the static library that is installed.
add_library(clnet_internal STATIC $<TARGET_OBJECTS:clnet_objects>)
add_library(clnet::clnet ALIAS clnet)
set_target_properties(clnet PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library clnet clnet_internal)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE clnet_dependencies)
endforeach()

# Linked statically, so that it still runs when it is copied away from the build folder.
file(GLOB runner_sources CONFIGURE_DEPENDS tools/clnet-run/*.c)
add_library(runner_objects OBJECT ${runner_sources})
target_link_libraries(runner_objects PUBLIC clnet_internal PkgConfig::JANSSON Threads::Threads m)
add_executable(clnet-run)
target_link_libraries(clnet-run PRIVATE runner_objects)
# Otherwise CMake pads the run path with an empty entry, which means the working folder.
set_target_properties(clnet clnet-run PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
include(cmake/Mpi.cmake)

file(GLOB example_sources CONFIGURE_DEPENDS examples/*.c)
foreach(source ${example_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example-${name} ${source})
  target_link_libraries(example-${name} PRIVATE clnet::clnet m)
endforeach()

if(SKBUILD)
  # A wheel cannot hold links, so it has the library under its plain name.
  install(PROGRAMS $<TARGET_FILE:clnet> DESTINATION clnet RENAME libclnet.so)
  install(TARGETS clnet-run DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  include(cmake/Install.cmake)
  if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    include(cmake/Package.cmake)
  endif()
endif()

if(CLNET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
