# Finds the compiler of each back end, and sets GEMMGATE_HAVE_CPU, GEMMGATE_HAVE_CUDA,
# GEMMGATE_HAVE_HIP and GEMMGATE_DEFAULT_BACKEND. Any of the three may be missing.
# GEMMGATE_AMD_GPUS lists the architectures of this machine's AMD GPUs.

set(GEMMGATE_BACKENDS "cpu;cuda;hip" CACHE STRING "The back ends to use, if their compilers exist")
set(GEMMGATE_ARCH "" CACHE STRING "GPU architectures, such as sm_90,gfx1201; empty: this machine's")

# The emulator reads the IR of a clang that is no newer than its own LLVM.
function(_gemmgate_suits_emulator result program)
  execute_process(COMMAND ${program} -dumpversion OUTPUT_VARIABLE version ERROR_QUIET)
  string(REGEX MATCH "^[0-9]+" major "${version}")
  if(NOT major OR major LESS 19 OR major GREATER GEMMGATE_LLVM_VERSION)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(_gemmgate_can_link_gpu_code result program)
  file(REAL_PATH ${program} clang)
  cmake_path(GET clang PARENT_PATH tools)
  if(NOT EXISTS ${tools}/lld OR NOT EXISTS ${tools}/clang-offload-bundler)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(_gemmgate_is_new_hipcc result program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(version MATCHES "HIP version: ([0-5]\\.[0-9]+)")
    message(STATUS "gemmgate needs HIP 6 or newer, and ${program} has HIP ${CMAKE_MATCH_1}")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# The commands that a HIP compiler would run for an empty source, or nothing if it would refuse.
function(_gemmgate_plan_of_hip_compiler compiler architecture result)
  execute_process(COMMAND ${compiler} "-###" -c -x hip /dev/null --offload-arch=${architecture}
                          -nogpulib -nogpuinc
    OUTPUT_QUIET ERROR_VARIABLE plan)
  if(plan MATCHES "error:")
    set(plan "")
  endif()
  set(${result} "${plan}" PARENT_SCOPE)
endfunction()

# As in plugin/builder/recipe_hip.cpp, a Ryzen's integrated GPU counts only if there is no card.
function(_gemmgate_find_amd_gpus compiler result)
  _gemmgate_plan_of_hip_compiler(${compiler} native plan)
  string(REGEX MATCHALL "-target-cpu\" \"gfx[0-9a-f]+" names "${plan}")
  list(TRANSFORM names REPLACE ".*\"" "")
  list(REMOVE_DUPLICATES names)
  set(cards ${names})
  list(FILTER cards EXCLUDE REGEX "^gfx(90[29c]|103[3567]|1103|115.)$")
  if(cards)
    set(names ${cards})
  endif()
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(_gemmgate_find_backends)
  find_program(GEMMGATE_CLANG
    NAMES $ENV{GEMMGATE_CLANG} clang++-22 clang++-21 clang++-20 clang++-19 clang++
    VALIDATOR _gemmgate_suits_emulator DOC "The emulator's compiler")
  find_program(GEMMGATE_NVCC NAMES $ENV{GEMMGATE_NVCC} nvcc
    PATHS $ENV{CUDA_HOME}/bin /usr/local/cuda/bin DOC "The cuda back end's compiler")
  find_program(GEMMGATE_HIPCC NAMES $ENV{GEMMGATE_HIPCC} hipcc
    HINTS $ENV{ROCM_PATH}/bin PATHS /opt/rocm/bin
    VALIDATOR _gemmgate_is_new_hipcc DOC "The hip back end's compiler")
  set(cpu ${GEMMGATE_CLANG})
  set(cuda ${GEMMGATE_NVCC})
  set(hip ${GEMMGATE_HIPCC})

  # With no ROCm and no AMD GPU, a distribution's clang and HIP headers give a compile check.
  if(NOT hip AND EXISTS /usr/include/hip/hip_runtime.h AND NOT EXISTS /dev/kfd)
    find_program(GEMMGATE_HIP_CHECKER NAMES clang++-19 clang++-20 clang++-21 clang++-22
      VALIDATOR _gemmgate_can_link_gpu_code DOC "The compiler of the hip back end's compile check")
    set(hip ${GEMMGATE_HIP_CHECKER})
  endif()
  if(NOT GEMMGATE_LLVM_VERSION)
    set(cpu "")
  endif()

  foreach(backend cpu cuda hip)
    string(TOUPPER ${backend} upper)
    if(${backend} AND backend IN_LIST GEMMGATE_BACKENDS)
      set(GEMMGATE_HAVE_${upper} ON CACHE INTERNAL "")
      set(GEMMGATE_COMPILER_${backend} ${${backend}} CACHE INTERNAL "")
    else()
      set(GEMMGATE_HAVE_${upper} OFF CACHE INTERNAL "")
    endif()
  endforeach()

  set(amd_gpus)
  if(GEMMGATE_HAVE_HIP AND GEMMGATE_HIPCC)
    _gemmgate_find_amd_gpus(${hip} amd_gpus)
  endif()
  set(GEMMGATE_AMD_GPUS "${amd_gpus}" CACHE INTERNAL "")

  # WSL has no /dev/kfd.
  if(GEMMGATE_HAVE_HIP AND (amd_gpus OR EXISTS /dev/kfd))
    set(GEMMGATE_DEFAULT_BACKEND hip CACHE STRING "For plug-ins that name no back end")
  elseif(GEMMGATE_HAVE_CUDA AND EXISTS /dev/nvidiactl)
    set(GEMMGATE_DEFAULT_BACKEND cuda CACHE STRING "For plug-ins that name no back end")
  else()
    set(GEMMGATE_DEFAULT_BACKEND cpu CACHE STRING "For plug-ins that name no back end")
  endif()
  message(STATUS "gemmgate back ends: cpu ${GEMMGATE_HAVE_CPU}, cuda ${GEMMGATE_HAVE_CUDA}, "
                 "hip ${GEMMGATE_HAVE_HIP}")
endfunction()

_gemmgate_find_backends()
