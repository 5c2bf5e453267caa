// Reading and writing models: files, JSON settings and safetensors checkpoints.
#pragma once

#include "attend/io/checkpoint.hpp"
#include "attend/io/checksum.hpp"
#include "attend/io/fixed_settings.hpp"
#include "attend/io/json.hpp"
#include "attend/io/model_files.hpp"
#include "attend/io/model_writer.hpp"
#include "attend/io/pending_file.hpp"
#include "attend/io/safetensors.hpp"
#include "attend/io/sentence_modules.hpp"
#include "attend/io/writing.hpp"
