// Stands in front of a ROCm header of this name, which would not compile with these.
#pragma once

#error "cooperative groups need AMD's HIP headers: give their place with --rocm-path"
