# The checks of docs/gpu-checks.md. They look at kernels, which the sanitizers do not see.
add_library(watch OBJECT fences.c watched_launches.c watched_sources.c watched_team.c)
target_link_libraries(watch PUBLIC test_support)
foreach(name cn_fill cn_lower cn_place_ring cn_team_run cn_upload_model clEnqueueFillBuffer
             clEnqueueNDRangeKernel clGetDeviceIDs clGetKernelWorkGroupInfo clSetKernelArg
             pthread_cond_wait)
  target_link_options(watch INTERFACE LINKER:--wrap=${name})
endforeach()
add_executable(graphs-watched graphs.c)
target_link_libraries(graphs-watched PRIVATE watch)
add_executable(clnet-run-watched)
target_link_libraries(clnet-run-watched PRIVATE runner_objects watch)

add_executable(clnet-run-to-source stop_at_source.c)
target_link_libraries(clnet-run-to-source PRIVATE runner_objects test_support)
target_link_options(clnet-run-to-source PRIVATE LINKER:--wrap=cn_emit)

foreach(name oclgrind assembler)
  clnet_test(gpu.${name}
    COMMAND ${CLNET_TEST_PYTHON} -B -m pytest -q -rfEs -p no:cacheprovider
            --basetemp=${CMAKE_CURRENT_BINARY_DIR}/${name}
            ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py
    ENVIRONMENT CLNET_RUN=$<TARGET_FILE:clnet-run>)
endforeach()
set_tests_properties(gpu.assembler PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED .*ptxas is missing")
