# These also test the emulator's own HIP headers, so AMD's stay out.
set(options --rocm-path=none -Wall -Wextra $<$<BOOL:${GEMMGATE_WERROR}>:-Werror>)

# The fixture came from the cuda back end, so a machine with an NVIDIA GPU checks it as well.
foreach(backend cpu cuda)
  string(TOUPPER ${backend} upper)
  if(GEMMGATE_HAVE_${upper} AND backend MATCHES "cpu|${GEMMGATE_DEFAULT_BACKEND}")
    gemmgate_add_plugin(conformance_${backend} EXECUTABLE BACKEND ${backend} SOURCES conformance.hip
      COMPILE_OPTIONS --rocm-path=none)
    add_test(NAME conformance_${backend} COMMAND sh -c "\"$0\" | diff \"$1\" -"
      $<TARGET_PROPERTY:conformance_${backend},GEMMGATE_FILE>
      ${CMAKE_CURRENT_SOURCE_DIR}/conformance.txt)
  endif()
endforeach()

if(NOT GEMMGATE_HAVE_CPU)
  return()
endif()

set(catch $<TARGET_FILE:gemmgate_catch_main>)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  set(catch $<TARGET_FILE:Catch2::Catch2WithMain> $<TARGET_FILE:Catch2::Catch2>)
endif()

# A Catch2 program on the emulator. Its files compile as one unit, as other tests' do.
function(emulated_test name)
  cmake_parse_arguments(arg "" "ARCH" "SOURCES;COMPILE_DEFINITIONS;COMPILE_OPTIONS" ${ARGN})
  if(NOT arg_ARCH)
    set(arg_ARCH gfx1201)
  endif()
  list(TRANSFORM arg_SOURCES REPLACE ".+" "#include \"tests/emulator/\\0\"\n")
  list(JOIN arg_SOURCES "" includes)
  file(CONFIGURE OUTPUT ${name}.hip CONTENT "${includes}")
  gemmgate_add_plugin(test_${name} ${arg_UNPARSED_ARGUMENTS} EXECUTABLE BACKEND cpu ARCH ${arg_ARCH}
    SOURCES ${CMAKE_CURRENT_BINARY_DIR}/${name}.hip
    INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR} COMPILE_DEFINITIONS ${arg_COMPILE_DEFINITIONS}
    COMPILE_OPTIONS ${options} ${arg_COMPILE_OPTIONS} -Wno-attribute-warning LINK_OPTIONS ${catch})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/test_${name}.bin)
endfunction()

emulated_test(emulator SOURCES conditions_test.hip dry_run_test.hip graphs_test.hip
  language_test.cu matrix_test.hip scheduling_test.hip waves_test.hip)
emulated_test(sanitizer SANITIZE SOURCES conditions_test.hip flags_test.hip sanitizer_test.hip)

emulated_test(emulator_gfx942 SANITIZE ARCH gfx942 SOURCES cdna_test.hip lane_maps_test.hip
  COMPILE_DEFINITIONS TEST_CDNA=3)
emulated_test(emulator_gfx1100 ARCH gfx1100 SOURCES lane_maps_test.hip COMPILE_DEFINITIONS TEST_RDNA=3)
emulated_test(emulator_wave64 SOURCES lane_maps_test.hip COMPILE_DEFINITIONS TEST_RDNA=4
  COMPILE_OPTIONS -mwavefrontsize64)
if(NOT lacks_gfx950)
  emulated_test(emulator_gfx950 ARCH gfx950 SOURCES lane_maps_test.hip COMPILE_DEFINITIONS TEST_CDNA=4)
endif()

function(emulator_variant name tag environment)
  add_test(NAME emulator_${name} COMMAND ${CMAKE_CURRENT_BINARY_DIR}/test_emulator.bin ${tag})
  set_tests_properties(emulator_${name} PROPERTIES ENVIRONMENT ${environment})
endfunction()
emulator_variant(avx2 [matrix] HIPEMU_ISA=avx2)
emulator_variant(portable [matrix] HIPEMU_ISA=portable)
emulator_variant(one_thread [one-thread] HIPEMU_THREADS=1)
emulator_variant(many_compute_units [compute-units] HIPEMU_COMPUTE_UNITS=152)

# Not T, which clang's own HIP headers use.
set(short_macros A B C K M N TM TN BK BM BN PAD WN WM WAVE)
list(TRANSFORM short_macros REPLACE ".+" "-D\\0=1")
add_test(NAME emulator_short_macros COMMAND gemmgate_step compile -o short_macros.o
  ${CMAKE_CURRENT_SOURCE_DIR}/short_macros.hip -- ${short_macros} ${options})
