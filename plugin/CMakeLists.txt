add_library(gemmgate_abi INTERFACE)
target_include_directories(gemmgate_abi INTERFACE include)

gemmgate_library(plugin_runtime
  SOURCES runtime/device.cpp runtime/dry_run.cpp runtime/dry_run_emulator.cpp
          runtime/emulator.cpp runtime/entry.cpp
  PRIVATE gemmgate_abi gemmgate_emulator)
set_target_properties(gemmgate_plugin_runtime PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY $<1:${GEMMGATE_LIB_DIR}/cpu>)

find_package(Threads REQUIRED)
gemmgate_library(builder
  SOURCES builder/architectures.cpp builder/builder.cpp builder/hip_headers.cpp builder/inputs.cpp
          builder/recipe_cpu.cpp builder/recipe_cuda.cpp builder/recipe_hip.cpp builder/tools.cpp
  PRIVATE gemmgate_base Threads::Threads)
gemmgate_compile_by_folder(gemmgate_builder)
target_compile_options(gemmgate_builder PRIVATE -O1)  # it only starts compilers
target_compile_definitions(gemmgate_builder PRIVATE GEMMGATE_LLVM_VERSION=${GEMMGATE_LLVM_VERSION})
target_include_directories(gemmgate_builder PRIVATE ../emulator/include)

add_executable(gemmgate_step builder/step_main.cpp)
add_executable(gemmgate::step ALIAS gemmgate_step)
target_link_libraries(gemmgate_step PRIVATE gemmgate_base gemmgate_builder gemmgate_options)
set_target_properties(gemmgate_step PROPERTIES
  OUTPUT_NAME gemmgate-step RUNTIME_OUTPUT_DIRECTORY $<1:${GEMMGATE_LIB_DIR}>)

# What a plug-in for the emulator links, and so what `gemmgate build` needs at run time.
if(TARGET gemmgate_lower)
  add_dependencies(gemmgate_builder gemmgate_lower)
endif()
set(archives gemmgate_emulator gemmgate_sanitizer gemmgate_plugin_runtime)
add_dependencies(gemmgate_builder ${archives})
set_property(GLOBAL PROPERTY GEMMGATE_ARCHIVES ${archives})
set_property(GLOBAL PROPERTY GEMMGATE_SUPPORT_DIR ${GEMMGATE_LIB_DIR})
install(TARGETS ${archives} ARCHIVE DESTINATION lib/gemmgate/cpu)
install(TARGETS gemmgate_step RUNTIME DESTINATION lib/gemmgate)

# The build tree links to these folders, and an installed tree has copies.
function(gemmgate_support_folder folder destination)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  cmake_path(GET destination PARENT_PATH parent)
  file(MAKE_DIRECTORY ${GEMMGATE_LIB_DIR}/${parent})
  file(CREATE_LINK ${folder} ${GEMMGATE_LIB_DIR}/${destination} SYMBOLIC)
  install(DIRECTORY ${folder}/ DESTINATION lib/gemmgate/${destination})
endfunction()
gemmgate_support_folder(include include)
gemmgate_support_folder(runtime runtime)
gemmgate_support_folder(../emulator/include cpu/include)
gemmgate_support_folder(../emulator/library cpu/library)
gemmgate_support_folder(cuda/include cuda/include)
gemmgate_support_folder(hip hip)
include(stand_ins.cmake)

include(GemmgateBackends)
include(GemmgatePlugins)
