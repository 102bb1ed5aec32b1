# gemmgate_add_plugin() and gemmgate_add_gate(). docs/plugins.md describes them.
#
# The compiler's flags are not here: each step runs gemmgate-step, which has the same recipe as
# `gemmgate build`.

cmake_policy(VERSION 3.25)

function(_gemmgate_compile step source object settings flags)
  cmake_path(GET object PARENT_PATH folder)
  cmake_path(RELATIVE_PATH object BASE_DIRECTORY ${CMAKE_BINARY_DIR} OUTPUT_VARIABLE shown)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${object}
    COMMAND gemmgate::step ${step} ${settings} --depfile ${object}.d -o ${object} ${source}
            -- "${flags}"
    DEPENDS ${source} gemmgate::step $<TARGET_NAME_IF_EXISTS:gemmgate_lower>
    DEPFILE ${object}.d
    COMMENT "Building HIP object ${shown}"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# A GPU back end's runtime is compiled once, for all plug-ins with the same architectures.
function(_gemmgate_gpu_runtime name settings result)
  if(NOT TARGET ${name})
    get_property(support GLOBAL PROPERTY GEMMGATE_SUPPORT_DIR)
    set(objects)
    foreach(file gpu.hip entry.cpp device.cpp dry_run.cpp dry_run_gpu.cpp sparse_memory_gpu.cpp)
      set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.dir/${file}.o)
      _gemmgate_compile(compile-runtime ${support}/runtime/${file} ${object} "${settings}" "")
      list(APPEND objects ${object})
    endforeach()
    add_custom_target(${name} DEPENDS ${objects})
    set_target_properties(${name} PROPERTIES GEMMGATE_OBJECTS "${objects}")
  endif()
  get_target_property(objects ${name} GEMMGATE_OBJECTS)
  set(${result} ${objects} PARENT_SCOPE)
endfunction()

# gemmgate_add_plugin(<target> SOURCES <file>... [BACKEND cpu|cuda|hip] [SANITIZE] [COVERAGE]
#                     [EXECUTABLE] [OUTPUT <path>] [ARCH <name>...] [TORCH] [EXCLUDE_FROM_ALL]
#                     [INCLUDE_DIRECTORIES <dir>...] [COMPILE_DEFINITIONS <name[=value]>...]
#                     [COMPILE_OPTIONS <flag>...] [LINK_OPTIONS <flag>...])
#
# The target's GEMMGATE_FILE property holds the path of what it builds.
function(gemmgate_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SANITIZE;COVERAGE;EXECUTABLE;TORCH;EXCLUDE_FROM_ALL"
    "BACKEND;OUTPUT"
    "SOURCES;ARCH;INCLUDE_DIRECTORIES;COMPILE_DEFINITIONS;COMPILE_OPTIONS;LINK_OPTIONS")
  list(APPEND arg_SOURCES ${arg_UNPARSED_ARGUMENTS})
  if(NOT arg_SOURCES)
    message(FATAL_ERROR "gemmgate_add_plugin(${target}) has no SOURCES")
  endif()
  if(NOT arg_BACKEND AND (arg_SANITIZE OR arg_COVERAGE))
    set(arg_BACKEND cpu)
  elseif(NOT arg_BACKEND)
    set(arg_BACKEND ${GEMMGATE_DEFAULT_BACKEND})
  endif()
  string(TOUPPER ${arg_BACKEND} upper)
  if(NOT GEMMGATE_HAVE_${upper})
    message(FATAL_ERROR "gemmgate_add_plugin(${target}): there is no ${arg_BACKEND} back end here. "
                        "cpu needs clang and LLVM's development files, 19 or newer, cuda needs "
                        "nvcc, and hip needs ROCm.")
  endif()
  if(NOT arg_OUTPUT AND arg_EXECUTABLE)
    set(arg_OUTPUT ${target}.bin)
  elseif(NOT arg_OUTPUT)
    set(arg_OUTPUT ${target}.so)
  endif()
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  cmake_path(GET arg_OUTPUT PARENT_PATH output_folder)
  file(MAKE_DIRECTORY ${output_folder})

  set(settings --backend ${arg_BACKEND} --compiler ${GEMMGATE_COMPILER_${arg_BACKEND}})
  # gemmgate's own plug-ins are built for every back end, whichever GPUs GEMMGATE_ARCH names. And a
  # project for NVIDIA GPUs still wants the emulator's sanitizer.
  if(PROJECT_NAME STREQUAL "gemmgate" OR
     (arg_BACKEND STREQUAL "cpu" AND NOT arg_ARCH AND GEMMGATE_ARCH MATCHES "sm_"
      AND NOT GEMMGATE_ARCH MATCHES "gfx"))
    list(APPEND settings --or-default-arch)
  endif()
  if(NOT arg_ARCH)
    set(arg_ARCH ${GEMMGATE_ARCH})
  endif()
  list(JOIN arg_ARCH "," architectures)
  if(architectures)
    list(APPEND settings --arch ${architectures})
  endif()

  set(objects)
  set(runtime)
  if(arg_BACKEND STREQUAL "cpu")
    get_property(runtime GLOBAL PROPERTY GEMMGATE_ARCHIVES)
  elseif(NOT arg_EXECUTABLE)
    string(MAKE_C_IDENTIFIER "gemmgate_runtime_${arg_BACKEND}${architectures}" runtime)
    _gemmgate_gpu_runtime(${runtime} "${settings}" objects)
  endif()
  foreach(option sanitize coverage executable torch)
    string(TOUPPER ${option} upper)
    if(arg_${upper})
      list(APPEND settings --${option})
    endif()
  endforeach()

  set(flags)
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    if(NOT folder MATCHES "^\\$<")
      cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    endif()
    list(APPEND flags "$<$<BOOL:${folder}>:-I$<JOIN:${folder},$<SEMICOLON>-I>>")
  endforeach()
  list(TRANSFORM arg_COMPILE_DEFINITIONS PREPEND -D)
  list(APPEND flags ${arg_COMPILE_DEFINITIONS} ${arg_COMPILE_OPTIONS})

  set(index 0)
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source FILENAME name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}.dir/${index}-${name}.o)
    _gemmgate_compile(compile ${source} ${object} "${settings}" "${flags}")
    list(APPEND objects ${object})
    math(EXPR index "${index} + 1")
  endforeach()

  add_custom_command(OUTPUT ${arg_OUTPUT}
    COMMAND gemmgate::step link ${settings} -o ${arg_OUTPUT} ${objects} -- ${arg_LINK_OPTIONS}
    DEPENDS ${objects} ${runtime} gemmgate::step
    COMMENT "Linking ${target} for the ${arg_BACKEND} back end"
    COMMAND_EXPAND_LISTS VERBATIM)
  if(arg_EXCLUDE_FROM_ALL)
    add_custom_target(${target} DEPENDS ${arg_OUTPUT})
  else()
    add_custom_target(${target} ALL DEPENDS ${arg_OUTPUT})
  endif()
  set_target_properties(${target} PROPERTIES
    GEMMGATE_FILE ${arg_OUTPUT} GEMMGATE_SANITIZE ${arg_SANITIZE})
endfunction()

# gemmgate_add_gate(<test> PLUGIN <target or file> [VECTORS <file.h5>] [FILTER <glob>]
#                   [REPORT <folder>] [ARGS <argument of `gemmgate gate`>...])
#
# Adds a CTest test with the label "gemmgate". A plug-in built with SANITIZE is gated with it.
function(gemmgate_add_gate test)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PLUGIN;VECTORS;FILTER;REPORT" "ARGS")
  if(NOT arg_PLUGIN OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: gemmgate_add_gate(<test> PLUGIN <target or file> [VECTORS <file>] "
                        "[FILTER <glob>] [REPORT <folder>] [ARGS <argument>...])")
  endif()
  set(command gate)
  if(arg_VECTORS)
    cmake_path(ABSOLUTE_PATH arg_VECTORS NORMALIZE)
    list(APPEND command ${arg_VECTORS})
  endif()
  if(TARGET ${arg_PLUGIN})
    add_dependencies(${arg_PLUGIN} gemmgate::cli)
    get_target_property(file ${arg_PLUGIN} GEMMGATE_FILE)
    get_target_property(sanitize ${arg_PLUGIN} GEMMGATE_SANITIZE)
    if(sanitize)
      list(APPEND command --sanitize)
    endif()
  else()
    cmake_path(ABSOLUTE_PATH arg_PLUGIN NORMALIZE OUTPUT_VARIABLE file)
  endif()
  if(arg_FILTER)
    list(APPEND command --filter ${arg_FILTER})
  endif()
  if(NOT arg_REPORT)
    set(arg_REPORT ${test}-report)
  endif()
  add_test(NAME ${test}
    COMMAND gemmgate::cli ${command} --kernels ${file} --report ${arg_REPORT} ${arg_ARGS})
  # The emulator uses every core.
  set_tests_properties(${test} PROPERTIES LABELS gemmgate RUN_SERIAL ON)
endfunction()
