#pragma once

#include "attend/tasks/classifier_trainer.hpp"
#include "attend/tasks/reranker.hpp"
#include "attend/tasks/text_classifier.hpp"
#include "attend/tasks/text_embedder.hpp"
#include "attend/tasks/text_generator.hpp"
#include "attend/tasks/token_encoder.hpp"
