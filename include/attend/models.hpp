#pragma once

#include "attend/models/embedding_config.hpp"
#include "attend/models/encoder_model.hpp"
#include "attend/models/factory.hpp"
#include "attend/models/labels.hpp"
#include "attend/models/load_options.hpp"
#include "attend/models/pooling.hpp"
#include "attend/models/precision.hpp"
#include "attend/models/sampler.hpp"
#include "attend/models/sentence_settings.hpp"
#include "attend/models/stored_encoder.hpp"
#include "attend/models/text_input.hpp"
#include "attend/models/text_options.hpp"
