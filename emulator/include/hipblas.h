// The name that hipblas/hipblas.h had before ROCm 6.
#pragma once

#include <hipblas/hipblas.h>
