# What lets other projects use gemmgate: an installed CMake package, a .deb, or FetchContent.

if(TARGET gemmgate_cli)
  add_executable(gemmgate::cli ALIAS gemmgate_cli)
  install(TARGETS gemmgate_cli RUNTIME DESTINATION bin)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  # Another project builds only what its own plug-ins and gates need.
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL TRUE)
  return()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(gemmgateConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/gemmgateConfig.cmake cmake/GemmgateBackends.cmake cmake/GemmgatePlugins.cmake
              ${PROJECT_BINARY_DIR}/gemmgateConfigVersion.cmake
  DESTINATION lib/cmake/gemmgate)
install(FILES LICENSE DESTINATION share/doc/gemmgate RENAME copyright)
install(DIRECTORY docs examples DESTINATION share/doc/gemmgate
  PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gemmgate authors")
set(CPACK_PACKAGE_DESCRIPTION "Generates exact reference vectors, replays them through HIP kernels \
on a GPU\nor on a CPU emulator, and reports every bit that is wrong.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(GEMMGATE_LLVM_VERSION)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "clang-${GEMMGATE_LLVM_VERSION}, binutils")
endif()
if(GEMMGATE_HAVE_HIP AND NOT GEMMGATE_HIPCC)
  # A compile check cannot run, and would make the package depend on the HIP runtime.
  file(CONFIGURE OUTPUT drop_compile_check.cmake @ONLY CONTENT
    [[file(REMOVE ${CPACK_TEMPORARY_DIRECTORY}/usr/lib/gemmgate/bundled-hip.so)]])
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_BINARY_DIR}/drop_compile_check.cmake)
endif()
include(CPack)
