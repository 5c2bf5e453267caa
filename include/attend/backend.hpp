#pragma once

#include "attend/backend/adamw_step.hpp"
#include "attend/backend/attention_options.hpp"
#include "attend/backend/attention_problem.hpp"
#include "attend/backend/concept.hpp"
#include "attend/backend/dropout.hpp"
#include "attend/backend/epilogue.hpp"
#include "attend/backend/mirrored.hpp"
#include "attend/backend/parameter.hpp"
#include "attend/backend/row_cache.hpp"
#include "attend/backend/token_batch.hpp"
#include "attend/backend/training.hpp"
#include "attend/backend/variable.hpp"
