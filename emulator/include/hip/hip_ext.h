// Stands in front of a ROCm header of this name, which would not compile here.
#pragma once

#error \
    "the emulator does not have hip_ext.h's launches; put their use under #ifndef __HIP_EMULATOR__"
