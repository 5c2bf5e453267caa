// Tokenizers.
#pragma once

#include "attend/text/tokenizer.hpp"
