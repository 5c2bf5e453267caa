// The GPU back end. It is plain C++, and a program that uses it links attend::cuda.
#pragma once

#include "attend/cuda/attention.hpp"
#include "attend/cuda/backend.hpp"
#include "attend/cuda/launchers.hpp"
#include "attend/cuda/residence.hpp"
#include "attend/cuda/stream.hpp"
#include "attend/cuda/tensor.hpp"
#include "attend/cuda/training.hpp"
