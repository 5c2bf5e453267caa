#pragma once

#include "attend/core/aligned_buffer.hpp"
#include "attend/core/eigen.hpp"
#include "attend/core/error.hpp"
#include "attend/core/heads.hpp"
#include "attend/core/index.hpp"
#include "attend/core/split_mix.hpp"
#include "attend/core/target.hpp"
#include "attend/core/tensor.hpp"
#include "attend/core/tensor_like.hpp"
#include "attend/core/view.hpp"
