#pragma once

#include "attend/runtime/arena.hpp"
#include "attend/runtime/cpu_count.hpp"
#include "attend/runtime/executor.hpp"
#include "attend/runtime/processor.hpp"
#include "attend/runtime/scratch.hpp"
#include "attend/runtime/scratch_pool.hpp"
#include "attend/runtime/system.hpp"
#include "attend/runtime/thread_pool.hpp"
