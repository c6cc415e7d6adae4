#include "../gpu/binding.h"

K3_GPU_MODULE(metal)
