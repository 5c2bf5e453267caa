#pragma once

#include "attend/nn/backend.hpp"
#include "attend/nn/decoder.hpp"
#include "attend/nn/decoder_config.hpp"
#include "attend/nn/encoder.hpp"
#include "attend/nn/encoder_config.hpp"
#include "attend/nn/encoder_parameters.hpp"
#include "attend/nn/first_token_attention.hpp"
#include "attend/nn/kv_cache.hpp"
#include "attend/nn/rope_attention.hpp"
#include "attend/nn/rope_attention_config.hpp"
#include "attend/nn/rotary_embedder.hpp"
#include "attend/nn/sequence_classifier.hpp"
