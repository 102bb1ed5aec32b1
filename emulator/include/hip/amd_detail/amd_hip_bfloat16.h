// Some kernels include HIP's headers by their inner names.
#pragma once

#include <hip/hip_bfloat16.h>
