// Tokenizers. This needs nlohmann/json, and not Eigen.
#pragma once

#include "attend/text/tokenizer.hpp"
