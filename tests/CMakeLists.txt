pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka is missing, so the tests are not built; tools/setup installs it")
  return()
endif()

set(CLNET_TEST_CACHE ${PROJECT_BINARY_DIR}/kernel-cache CACHE PATH "Where tests keep compiled kernels")
set(test_environment
  XDG_CACHE_HOME=${CLNET_TEST_CACHE}
  # The driver's own cache is enough here, and ours is tested by itself.
  CLNET_CACHE=off
  # Tests that turn the cache on must still not meet a tuning.
  CLNET_TUNING=off
  # With the cache off, each of the hundreds of processes would check the driver again.
  CLNET_DRIVER_CHECK=off
  # LLVM, in PoCL, replaces the signal stack that ASan would free.
  ASAN_OPTIONS=use_sigaltstack=0
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver-leaks.txt:print_suppressions=0
  UBSAN_OPTIONS=print_stacktrace=1)

# clnet_test(NAME COMMAND word... [ENVIRONMENT NAME=VALUE...])
function(clnet_test name)
  cmake_parse_arguments(test "" "" "COMMAND;ENVIRONMENT" ${ARGN})
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set(environment ${test_environment} ${test_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900
                       SKIP_RETURN_CODE 77)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
# tools/bundle moves the files that the device tests read.
if(CLNET_TEST_FILES)
  target_compile_definitions(test_support PUBLIC
    CLNET_SOURCE_DIR="${CLNET_TEST_FILES}" CLNET_SHARE_DIR="${CLNET_TEST_FILES}/share")
else()
  target_compile_definitions(test_support PUBLIC
    CLNET_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CLNET_SHARE_DIR="/usr/share")
endif()
target_link_libraries(test_support PUBLIC clnet_internal clnet_dependencies PkgConfig::CMOCKA)

# Tests in host/ need no device. Those in device/ run once in each kernel shape.
file(GLOB test_sources CONFIGURE_DEPENDS host/test_*.c device/test_*.c)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(source MATCHES "/device/[^/]*$")
    foreach(shape cpu gpu)
      clnet_test(${name}.${shape} COMMAND ${name} ENVIRONMENT CLNET_TARGET=${shape})
    endforeach()
  else()
    clnet_test(${name} COMMAND ${name})
  endif()
endforeach()

# Plans differ with the number of cores and the vector width, which one machine would never show.
foreach(name test_infer test_operations test_random_graphs test_tune test_windows)
  target_sources(${name} PRIVATE shims/other_device.c)
  target_link_options(${name} PRIVATE LINKER:--wrap=clGetDeviceInfo,--wrap=clCreateContext)
endforeach()
clnet_test(test_random_graphs.many_cores COMMAND test_random_graphs
  ENVIRONMENT CLNET_TARGET=cpu CLNET_TEST_DEVICE=16,4)
clnet_test(test_random_graphs.large_gpu COMMAND test_random_graphs
  ENVIRONMENT CLNET_TARGET=gpu CLNET_TEST_DEVICE=132,1)
clnet_test(test_infer.own_memory COMMAND test_infer
  ENVIRONMENT CLNET_TARGET=cpu CLNET_TEST_DEVICE=2,8)
clnet_test(test_operations.many_cores COMMAND test_operations
  ENVIRONMENT CLNET_TARGET=cpu CLNET_TEST_DEVICE=12,8)

# This one watches the order of launches and sums, and makes a launch fail.
target_link_options(test_train_team PRIVATE
  LINKER:--wrap=clEnqueueNDRangeKernel,--wrap=clEnqueueCopyBuffer,--wrap=cn_worker_sum)
target_link_options(test_sweep_team PRIVATE LINKER:--wrap=clnet_session_report)

# The tests of code on several threads, for a build with CLNET_SANITIZE_THREADS. Kernel shapes make
# no difference to the host's threads.
set(thread_tests test_team test_simulate_team.cpu test_sweep_team.cpu test_threads.cpu
                 test_train_runs.cpu test_train_team.cpu)
set_tests_properties(${thread_tests} PROPERTIES LABELS threads)
list(TRANSFORM thread_tests REPLACE "\\.cpu$" "")
add_custom_target(thread-tests DEPENDS ${thread_tests})

foreach(source ${example_sources})
  get_filename_component(name ${source} NAME_WE)
  clnet_test(example.${name} COMMAND example-${name})
endforeach()

target_link_options(test_limits PRIVATE LINKER:--wrap=cn_host_memory)
add_subdirectory(fuzz)

# Tests in cli/ and tools/ run programs as a user would. The first python3 on PATH may not be the
# one that apt installed pytest for. If none has it, these tests fail rather than vanish.
find_program(CLNET_TEST_PYTHON python3 HINTS /usr/bin)
add_executable(npz-copy cli/npz_copy.c)
target_link_libraries(npz-copy PRIVATE test_support)
# Drivers for cli/test_doctor.py. The second cannot find the first, which it needs.
add_library(fake-driver SHARED cli/fake_driver.c)
target_compile_definitions(fake-driver PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(fake-driver PRIVATE ${OpenCL_INCLUDE_DIRS})
add_library(needy-driver MODULE $<TARGET_OBJECTS:fake-driver>)
target_link_libraries(needy-driver PRIVATE fake-driver)
target_link_options(needy-driver PRIVATE LINKER:--no-as-needed)
set_target_properties(needy-driver PROPERTIES SKIP_BUILD_RPATH ON LINKER_LANGUAGE C)
# For python/test_budgets.py.
add_library(dry-device MODULE shims/dry_device.c)
target_compile_definitions(dry-device PRIVATE CL_TARGET_OPENCL_VERSION=120 _GNU_SOURCE)
target_link_libraries(dry-device PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
set_target_properties(dry-device PROPERTIES C_VISIBILITY_PRESET default)
add_subdirectory(faults)
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  cli/test_*.py tools/test_*.py)
if(CLNET_SANITIZE)
  # An ordinary program cannot link a sanitized library, and no code runs for the ABI.
  list(REMOVE_ITEM python_tests tools/test_install.py tools/test_abi_record.py)
endif()
foreach(source ${python_tests})
  string(REGEX REPLACE "/test_(.*)\\.py" ".\\1" name ${source})
  clnet_test(${name}
    COMMAND ${CLNET_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider
            --basetemp=${CMAKE_CURRENT_BINARY_DIR}/${name} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    ENVIRONMENT CLNET_RUN=$<TARGET_FILE:clnet-run>)
endforeach()

if(NOT CLNET_SANITIZE)
  add_subdirectory(gpu)
endif()

# PoCL gives no whole binary of a program while another process asks it for the same one.
set_tests_properties(test_program.cpu test_program.gpu cli.devices cli.doctor
  PROPERTIES RESOURCE_LOCK binaries)
