#pragma once

#include "attend/ops/attention.hpp"
#include "attend/ops/attention_checks.hpp"
