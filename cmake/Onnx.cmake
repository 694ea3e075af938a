# The reader of ONNX's protocol buffers is generated from the schema that the system has.
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
find_path(ONNX_PROTO_DIR onnx.proto PATH_SUFFIXES onnx REQUIRED)

set(onnx_folder ${PROJECT_BINARY_DIR}/onnx)
set(onnx_sources ${onnx_folder}/onnx.pb-c.c ${onnx_folder}/onnx.pb-c.h)
file(MAKE_DIRECTORY ${onnx_folder})
add_custom_command(
  OUTPUT ${onnx_sources}
  COMMAND ${PROTOC_C} --proto_path=${ONNX_PROTO_DIR} --c_out=${onnx_folder} onnx.proto
  DEPENDS ${ONNX_PROTO_DIR}/onnx.proto)
set_source_files_properties(${onnx_sources} PROPERTIES COMPILE_OPTIONS -w)

target_sources(clnet_objects PRIVATE ${onnx_sources})
target_include_directories(clnet_dependencies SYSTEM INTERFACE ${onnx_folder})
target_link_libraries(clnet_dependencies INTERFACE PkgConfig::PROTOBUF_C)
