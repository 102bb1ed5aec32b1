# The headers that stand in for those of Python's libraries. Each only includes its library's one
# stand-in, from include/gemmgate/stand_ins.
function(_gemmgate_stand_in library)
  foreach(header IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${GEMMGATE_LIB_DIR}/stand_ins/${library}/${header}.h
      CONTENT "#include <gemmgate/stand_ins/${library}.hpp>\n")
  endforeach()
endfunction()

function(_gemmgate_stand_in_folder library folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  _gemmgate_stand_in(${library} ${ARGN})
endfunction()

_gemmgate_stand_in(pybind11 Python)
_gemmgate_stand_in_folder(pybind11 pybind11 pybind11 stl stl_bind functional pytypes numpy embed)

_gemmgate_stand_in_folder(torch torch all extension library python script torch types)
_gemmgate_stand_in_folder(torch torch/csrc/stable accelerator device library macros ops tensor)
_gemmgate_stand_in_folder(torch torch/csrc/inductor/aoti_torch/c shim)
_gemmgate_stand_in_folder(torch torch/headeronly core/Dispatch core/ScalarType macros/Macros
  util/Exception util/shim_utils)
_gemmgate_stand_in_folder(torch ATen ATen Dispatch Tensor core/Tensor cuda/CUDAContext
  cuda/Exceptions hip/HIPContext hip/Exceptions hip/impl/HIPGuardImplMasqueradingAsCUDA
  hip/impl/HIPStreamMasqueradingAsCUDA)
_gemmgate_stand_in_folder(torch c10 core/ScalarType macros/Macros util/Exception util/Optional
  cuda/CUDAException cuda/CUDAGuard cuda/CUDAStream hip/HIPException hip/HIPGuard hip/HIPStream)
foreach(folder c10/util torch/headeronly/util)
  _gemmgate_stand_in_folder(torch ${folder} BFloat16 Half Float8_e4m3fn Float8_e4m3fnuz Float8_e5m2
    Float8_e5m2fnuz)
endforeach()

# PyTorch's build renames CUDA's API for AMD GPUs. These macros do so too. They are the inverse of
# those with which the cuda back end renames HIP's.
function(_gemmgate_hipify_header header inverse)
  set(inverse ${CMAKE_CURRENT_LIST_DIR}/cuda/include/hip/${inverse})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inverse})
  file(READ ${inverse} text)
  string(REGEX MATCHALL "(#define hip|using __hip)[A-Za-z0-9_]+[ =\\\n]+(cuda|__nv)[A-Za-z0-9_]+"
    renames "${text}")
  list(TRANSFORM renames REPLACE "^[^ ]+ ([A-Za-z0-9_]+)[ =\\\n]+(.*)"
    "#ifndef \\2\n#define \\2 \\1\n#endif\n")
  list(JOIN renames "" macros)
  string(REPLACE cuda_ hip/hip_ own ${header})
  file(CONFIGURE OUTPUT ${GEMMGATE_LIB_DIR}/stand_ins/hipify/${header} @ONLY
    CONTENT "#pragma once\n#include <${own}>\n${macros}")
endfunction()
_gemmgate_hipify_header(cuda_runtime.h hip_runtime_api.h)
_gemmgate_hipify_header(cuda_bf16.h hip_bf16.h)
_gemmgate_hipify_header(cuda_fp16.h hip_fp16.h)
foreach(header cuda cuda_runtime_api)
  file(CONFIGURE OUTPUT ${GEMMGATE_LIB_DIR}/stand_ins/hipify/${header}.h
    CONTENT "#include <cuda_runtime.h>\n")
endforeach()
file(CONFIGURE OUTPUT ${GEMMGATE_LIB_DIR}/stand_ins/hipify/cublas_v2.h
  CONTENT "#include <hipblas/hipblas.h>\n#define cublasHandle_t hipblasHandle_t\n")

install(DIRECTORY ${GEMMGATE_LIB_DIR}/stand_ins DESTINATION lib/gemmgate)
