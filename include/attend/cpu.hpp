#pragma once

#include "attend/cpu/backend.hpp"
#include "attend/cpu/build_info.hpp"
#include "attend/cpu/calibration.hpp"
#include "attend/cpu/copy.hpp"
#include "attend/cpu/dispatch.hpp"
#include "attend/cpu/losses.hpp"
#include "attend/cpu/rope.hpp"
#include "attend/cpu/rows.hpp"
#include "attend/cpu/sum.hpp"
#include "attend/cpu/table.hpp"
#include "attend/cpu/training.hpp"
