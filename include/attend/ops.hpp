#pragma once

#include "attend/ops/activation.hpp"
#include "attend/ops/attention.hpp"
#include "attend/ops/attention_checks.hpp"
#include "attend/ops/device.hpp"
#include "attend/ops/matmul.hpp"
#include "attend/ops/norm.hpp"
#include "attend/ops/operands.hpp"
#include "attend/ops/print.hpp"
#include "attend/ops/random.hpp"
#include "attend/ops/rearrange.hpp"
#include "attend/ops/rope.hpp"
#include "attend/ops/rope_options.hpp"
