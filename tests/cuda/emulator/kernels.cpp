// The real kernels. This folder comes before include/ on the path, so they get the emulator's
// instructions.cuh.
#include "attend/cuda/device/attend.cu"
