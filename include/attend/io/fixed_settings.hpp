// The settings that change an answer in Transformers or sentence-transformers, and that attend does not
// follow. A new family adds a list of its own. docs/loading.md shows them all.
#pragma once

#include <span>

#include "attend/io/json.hpp"

namespace attend::inline ATTEND_ISA {

struct FixedSetting {
  const char* key;
  const char* only = "null";  ///< the value that changes nothing, as JSON. Null, [] and {} also pass
  const char* way_out = "remove it if the model does not need it";
};

/// Refuses the first of the `settings` that is given with another value.
inline void require_fixed(const Config& config, std::span<const FixedSetting> settings) {
  for (const auto& [key, only, way_out] : settings) {
    if (!config.has(key) || config.at(key).empty()) continue;
    const Json supported = parse_json(concat('[', only, ']'), key, Json::value_t::array).front();
    if (config.at(key) == supported) continue;
    throw FileError(config.name(), ": \"", key, "\": ", shown(config.at(key)), " is not supported",
                    supported.is_null() ? "" : concat(", only ", only), "; ", way_out);
  }
}

namespace fixed_settings {

inline constexpr FixedSetting own_code{
    "auto_map", "null",
    "it names Python code of the model's own. Remove it if Transformers' class does the same"};

/// config.json, of every family.
inline constexpr FixedSetting model[] = {
    own_code,
    {"quantization_config", "null", "use a checkpoint that is not quantized"},
    {"transformers_weights", R"("model.safetensors")", "give the weights that name, and remove the key"},
    {"configuration_files", "null", "copy the file that it names to config.json"},
    {"per_layer_config"}};

/// config.json, of BERT, DistilBERT and RoBERTa.
inline constexpr FixedSetting encoder[] = {{"is_decoder", "false"},
                                           {"is_causal", "false"},
                                           {"add_cross_attention", "false"},
                                           {"position_embedding_type", R"("absolute")"},
                                           {"pruned_heads"}};

/// config.json, of Llama.
inline constexpr FixedSetting llama[] = {
    {"attention_bias", "false"}, {"mlp_bias", "false"}, {"is_causal", "true"}, {"attention_chunk_size"}};

/// generation_config.json, or config.json without one.
inline constexpr FixedSetting generation[] = {{"num_beams", "1"},
                                              {"penalty_alpha", "0"},
                                              {"dola_layers"},
                                              {"guidance_scale", "1"},
                                              {"constraints"},
                                              {"force_words_ids"},
                                              {"bad_words_ids"},
                                              {"sequence_bias"},
                                              {"suppress_tokens"},
                                              {"begin_suppress_tokens"},
                                              {"no_repeat_ngram_size", "0"},
                                              {"encoder_no_repeat_ngram_size", "0"},
                                              {"encoder_repetition_penalty", "1"},
                                              {"min_length", "0"},
                                              {"min_new_tokens", "0"},
                                              {"exponential_decay_length_penalty"},
                                              {"forced_bos_token_id"},
                                              {"force_bos_token_to_be_generated", "false"},
                                              {"forced_eos_token_id"},
                                              {"stop_strings"},
                                              {"max_time"},
                                              {"token_healing", "false"},
                                              {"watermarking_config"}};

/// The same file, when a call samples.
inline constexpr FixedSetting sampling[] = {
    {"min_p", "0"}, {"top_h"}, {"typical_p", "1"}, {"epsilon_cutoff", "0"}, {"eta_cutoff", "0"}};

/// tokenizer_config.json.
inline constexpr FixedSetting tokenizer[] = {
    own_code,
    {"fast_tokenizer_files", "null", "copy the file that it names to tokenizer.json, and remove the key"},
    {"init_inputs"},
    {"vocab"},
    {"merges"},
    {"fix_mistral_regex", "false"},
    {"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", "false"}};

/// sentence_bert_config.json.
inline constexpr FixedSetting sentence_encoder[] = {
    {"tokenizer_args"},  {"model_args"},      {"config_args"},           {"processor_kwargs"},
    {"model_kwargs"},    {"config_kwargs"},   {"processing_kwargs"},     {"query_length"},
    {"document_length"}, {"query_expansion"}, {"tokenizer_name_or_path"}};

/// config.json in the folder of a Normalize module.
inline constexpr FixedSetting normalize[] = {{"module_input_name", R"("sentence_embedding")"},
                                             {"module_output_name", R"("sentence_embedding")"}};

}  // namespace fixed_settings
}  // namespace attend::inline ATTEND_ISA
