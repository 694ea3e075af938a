add_library(fuzz_targets OBJECT targets.c data_targets.c model_targets.c)
target_link_libraries(fuzz_targets PUBLIC test_support)
target_link_options(fuzz_targets INTERFACE
  LINKER:--wrap=cn_npz_open,--wrap=cn_host_memory,--wrap=cn_evaluator_run)

# Every build compiles these, so that they keep up with the library.
add_library(fuzzer_objects OBJECT fuzzer.c mutate_json.c mutate_onnx.c)
target_link_libraries(fuzzer_objects PUBLIC test_support)

if(CLNET_FUZZ)
  add_executable(clnet-fuzz)
  target_link_libraries(clnet-fuzz PRIVATE fuzzer_objects fuzz_targets)
  target_link_options(clnet-fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_executable(test_findings test_findings.c)
target_link_libraries(test_findings PRIVATE fuzz_targets)
clnet_test(test_findings COMMAND test_findings)
