# CPack runs this on the staged files, for what Debian asks beyond an ordinary install.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
execute_process(COMMAND gzip -9n ${share}/man/man1/clnet-run.1 COMMAND_ERROR_IS_FATAL ANY)

# Random123's headers and ONNX's schema are compiled in, so their terms go along.
file(READ ${CPACK_RESOURCE_FILE_LICENSE} terms)
foreach(package librandom123-dev libonnx-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(READ /usr/share/doc/${package}/copyright theirs)
    string(APPEND terms "\n\nThe binaries hold code from ${package}, under these terms:\n\n${theirs}")
  endif()
endforeach()
file(WRITE ${share}/doc/clnet/copyright "${terms}")

# The packer's umask must not decide who can read the package's files.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
