// For the manual's C++ blocks that include nothing: all of attend, and the objects that earlier blocks made.
#pragma once

#include <attend/attend.hpp>

extern const attend::TextClassifier classifier;
extern const attend::RopeAttentionConfig config;
extern const attend::RopeAttention<float> layer;
extern attend::TrainOptions options;
