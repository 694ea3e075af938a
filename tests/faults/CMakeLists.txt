# Sends the target's users to the stand-in for each function that a source names with WRAP.
function(wrap_functions target)
  get_target_property(sources ${target} SOURCES)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  foreach(source ${sources})
    file(READ ${source} text)
    string(REGEX MATCHALL "\nWRAP\\([A-Za-z0-9_]+" names "${text}")
    list(TRANSFORM names REPLACE "\nWRAP\\(" "LINKER:--wrap=")
    target_link_options(${target} PUBLIC ${names})
  endforeach()
endfunction()

# Its own copy of the arena takes each allocation from calloc, so that each can fail.
add_library(faulty_layer OBJECT
  layer.c host.c driver_objects.c driver_commands.c ${PROJECT_SOURCE_DIR}/src/base/arena.c)
target_compile_definitions(faulty_layer PRIVATE CN_ARENA_SEPARATE_BLOCKS)
target_link_libraries(faulty_layer PUBLIC test_support)
wrap_functions(faulty_layer)

add_executable(clnet-run-faulty faulty_run.c)
target_link_libraries(clnet-run-faulty PRIVATE runner_objects faulty_layer)
set_target_properties(clnet-run-faulty PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
wrap_functions(clnet-run-faulty)

add_executable(test_lifetimes test_lifetimes.c)
target_link_libraries(test_lifetimes PRIVATE faulty_layer)
foreach(shape cpu gpu)
  clnet_test(test_lifetimes.${shape} COMMAND test_lifetimes ENVIRONMENT CLNET_TARGET=${shape})
endforeach()
