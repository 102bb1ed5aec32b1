// The device library: what the GPU's instructions do, in plain C++. It is compiled for the emulated
// GPU beside each source, and inlined into its kernels. emulator/lower/library.cpp says how a call
// finds its definition here.
#include "assembly.h"
#include "conversions.h"
#include "cross_lane.h"
#include "dispatch.h"
#include "integers.h"
#include "maths.h"
#include "memory.h"
#include "waits.h"
