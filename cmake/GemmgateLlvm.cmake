# Finds the LLVM that the emulator's lowering links, as the target gemmgate_llvm, and sets
# GEMMGATE_LLVM_VERSION. It reads the IR of any clang up to its own version, so the newest is best.
# LLVM's own CMake package would need all of its tools installed.

function(_gemmgate_is_usable_llvm result program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE version ERROR_QUIET)
  execute_process(COMMAND ${program} --includedir OUTPUT_VARIABLE folder ERROR_QUIET
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${program} --link-shared --libfiles OUTPUT_VARIABLE library ERROR_QUIET
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT version VERSION_GREATER_EQUAL 19 OR NOT EXISTS ${folder}/llvm/IR/Module.h
     OR NOT EXISTS "${library}")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(GEMMGATE_LLVM_VERSION 0 CACHE INTERNAL "")
if(DEFINED GEMMGATE_BACKENDS AND NOT "cpu" IN_LIST GEMMGATE_BACKENDS)
  return()
endif()
find_program(GEMMGATE_LLVM_CONFIG
  NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config
  VALIDATOR _gemmgate_is_usable_llvm DOC "The emulator's LLVM")
if(NOT GEMMGATE_LLVM_CONFIG)
  return()
endif()

block()
  foreach(answer version includedir libfiles)
    execute_process(COMMAND ${GEMMGATE_LLVM_CONFIG} --link-shared --${answer}
      OUTPUT_VARIABLE ${answer} OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  add_library(gemmgate_llvm INTERFACE IMPORTED)
  target_include_directories(gemmgate_llvm INTERFACE ${includedir})
  target_link_libraries(gemmgate_llvm INTERFACE ${libfiles})
  string(REGEX MATCH "^[0-9]+" major ${version})
  set(GEMMGATE_LLVM_VERSION ${major} CACHE INTERNAL "")
endblock()
