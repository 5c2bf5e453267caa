#pragma once

#include "attend/train/adamw.hpp"
#include "attend/train/checkpoint.hpp"
#include "attend/train/classifier_weights.hpp"
#include "attend/train/linear_head.hpp"
#include "attend/train/plan.hpp"
#include "attend/train/recorded.hpp"
#include "attend/train/recording.hpp"
#include "attend/train/tape.hpp"
#include "attend/train/train_options.hpp"
#include "attend/train/training_batches.hpp"
#include "attend/train/variables.hpp"
