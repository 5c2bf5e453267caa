#pragma once

#include "attend/cpu/attention.hpp"
#include "attend/cpu/attention_blocks.hpp"
#include "attend/cpu/attention_rows.hpp"
#include "attend/cpu/attention_stream.hpp"
#include "attend/cpu/backend.hpp"
#include "attend/cpu/gemm.hpp"
#include "attend/cpu/norm.hpp"
#include "attend/cpu/packing.hpp"
#include "attend/cpu/tile.hpp"
