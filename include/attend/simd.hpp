#pragma once

#include "attend/simd/amx.hpp"
#include "attend/simd/dot.hpp"
#include "attend/simd/finite_check.hpp"
#include "attend/simd/float_dot.hpp"
#include "attend/simd/integer_dot.hpp"
#include "attend/simd/lanes.hpp"
#include "attend/simd/math.hpp"
#include "attend/simd/mmla.hpp"
#include "attend/simd/vec.hpp"
