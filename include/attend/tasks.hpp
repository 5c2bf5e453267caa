#pragma once

#include "attend/tasks/classifier_trainer.hpp"
#include "attend/tasks/factory.hpp"
#include "attend/tasks/labels.hpp"
#include "attend/tasks/load_options.hpp"
#include "attend/tasks/precision.hpp"
#include "attend/tasks/reranker.hpp"
#include "attend/tasks/sampler.hpp"
#include "attend/tasks/text_classifier.hpp"
#include "attend/tasks/text_embedder.hpp"
#include "attend/tasks/text_generator.hpp"
#include "attend/tasks/text_options.hpp"
#include "attend/tasks/token_encoder.hpp"
