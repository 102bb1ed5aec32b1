# The bundled kernels and the planted faults, as plug-ins for each back end that is present.

# The kernels need gfx12, or sm_80 and later, whatever GPU this machine has.
function(_gemmgate_kernel_architectures backend result)
  set(names ${GEMMGATE_ARCH})
  if(backend STREQUAL "hip")
    list(FILTER names INCLUDE REGEX "^gfx12")
    if(NOT names AND EXISTS /dev/kfd)
      set(names gfx1200 gfx1201)
    elseif(NOT names)
      set(names gfx1201)
    endif()
  elseif(backend STREQUAL "cuda" AND NOT names MATCHES "sm_")
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      OUTPUT_VARIABLE capabilities ERROR_QUIET)
    if(capabilities MATCHES "(^|\n)[1-7]\\.")
      set(names sm_80)
    endif()
  endif()
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# gemmgate_add_kernel_program(<target> BACKEND <name> ...) is gemmgate_add_plugin() for code that
# includes the headers in this folder.
function(gemmgate_add_kernel_program target)
  cmake_parse_arguments(arg "" "BACKEND" "" ${ARGN})
  _gemmgate_kernel_architectures(${arg_BACKEND} architectures)
  set(warnings)
  if(NOT arg_BACKEND STREQUAL "cuda")
    set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
    if(GEMMGATE_WERROR)
      list(APPEND warnings -Werror)
    endif()
  elseif(GEMMGATE_WERROR)
    set(warnings -Werror=all-warnings)
  endif()
  gemmgate_add_plugin(${target} BACKEND ${arg_BACKEND} ${arg_UNPARSED_ARGUMENTS}
    ARCH ${architectures} INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR} COMPILE_OPTIONS ${warnings})
endfunction()

# Builds and installs lib/gemmgate/<name>-<variant>.so, as the target <name>_<variant>.
function(_gemmgate_shipped_plugins name)
  cmake_parse_arguments(arg "" "" "VARIANTS;SOURCES" ${ARGN})
  foreach(variant IN LISTS arg_VARIANTS)
    string(REGEX MATCH "^[a-z]+" backend ${variant})
    string(TOUPPER ${backend} upper)
    set(sanitize)
    if(variant MATCHES "sanitize")
      set(sanitize SANITIZE)
    endif()
    if(GEMMGATE_HAVE_${upper} AND (NOT sanitize OR TARGET gemmgate_sanitizer))
      set(file ${GEMMGATE_LIB_DIR}/${name}-${variant}.so)
      string(MAKE_C_IDENTIFIER ${name}_${variant} target)
      gemmgate_add_kernel_program(${target} BACKEND ${backend} ${sanitize} OUTPUT ${file}
        SOURCES ${arg_SOURCES})
      install(FILES ${file} DESTINATION lib/gemmgate)
    endif()
  endforeach()
endfunction()

_gemmgate_shipped_plugins(bundled VARIANTS cpu cpu-sanitize cuda hip
  SOURCES main_formats.hip widened_prefill.hip further_formats.hip f16_ladder.hip block_formats.hip)
_gemmgate_shipped_plugins(faults VARIANTS cpu cpu-sanitize cuda SOURCES faults/faults.hip)
