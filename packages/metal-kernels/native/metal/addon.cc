#include "../../../gpu-kernels/native/gpu/binding.h"

K3_GPU_MODULE(metal)
