// All of attend. For the tensor and attention operations alone, which need only Eigen, include ops.hpp.
#pragma once

#include "attend/backend.hpp"
#include "attend/core.hpp"
#include "attend/cpu.hpp"
#include "attend/cuda.hpp"
#include "attend/io.hpp"
#include "attend/models.hpp"
#include "attend/nn.hpp"
#include "attend/ops.hpp"
#include "attend/runtime.hpp"
#include "attend/simd.hpp"
#include "attend/tasks.hpp"
#include "attend/text.hpp"
#include "attend/train.hpp"
