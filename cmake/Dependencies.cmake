find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenCL REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(CLBLAST REQUIRED IMPORTED_TARGET clblast)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(LAPACKE REQUIRED IMPORTED_TARGET lapacke)
pkg_check_modules(BLAS REQUIRED IMPORTED_TARGET blas)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(LIBCSV_INCLUDE_DIR csv.h REQUIRED)
find_library(LIBCSV_LIBRARY csv REQUIRED)

add_library(clnet_dependencies INTERFACE)
target_compile_definitions(clnet_dependencies INTERFACE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(clnet_dependencies SYSTEM INTERFACE
  ${RANDOM123_INCLUDE_DIR} ${LIBCSV_INCLUDE_DIR})
target_link_libraries(clnet_dependencies INTERFACE
  OpenCL::OpenCL PkgConfig::CLBLAST PkgConfig::JANSSON PkgConfig::LAPACKE PkgConfig::BLAS
  PkgConfig::LIBZIP PkgConfig::XXHASH ${LIBCSV_LIBRARY} ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS} m)
