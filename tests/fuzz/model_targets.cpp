// Weights, configs and training checkpoints.
#include <cmath>
#include <fstream>

#include "attend/models/check_settings.hpp"
#include "attend/models/labels.hpp"
#include "attend/nn/decoder_config.hpp"
#include "attend/nn/encoder_parameters.hpp"
#include "attend/train/checkpoint.hpp"
#include "fuzz/target.hpp"

namespace attend::fuzz {
namespace {

/// Lets the other readers of an input have their turn after one refuses it.
void attempt(const auto& read) {
  try {
    read();
  } catch (const FileError&) {
    return;
  }
}

void read_weights(std::string_view input) {
  const Unpacked unpacked(input);
  const ModelFiles files = unpacked.files();
  const Checkpoint weights(files);
  for (const auto& [file, contents] : unpack(input)) {
    if (!file.ends_with(".safetensors")) continue;
    const Safetensors stored(files.open(file));
    for (const auto& named : stored.entries()) {
      const std::vector<Index>& shape = named.second.shape;
      if (!weights.has(named.first) || shape.size() > 2) continue;
      attempt([&] {
        const Parameter<> tensor = shape.empty()       ? weights.parameter(named.first, {})
                                   : shape.size() == 1 ? weights.parameter(named.first, {shape[0]})
                                                       : weights.parameter(named.first, {shape[0], shape[1]});
        if (tensor.rows == 0 || tensor.columns == 0) return;
        std::vector<float> last_row(tensor.columns);
        tensor.read(tensor.rows - 1, 1, last_row.data());
      });
    }
  }
}

std::vector<std::string> weight_seeds() {
  const std::string first = R"({"__metadata__":{"format":"pt"},
    "a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},"b":{"dtype":"F16","shape":[],"data_offsets":[8,10]},
    "c":{"dtype":"F4","shape":[0],"data_offsets":[10,10]}})";
  const std::string second = R"({"LayerNorm.gamma":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]},
    "LayerNorm.beta":{"dtype":"F64","shape":[1],"data_offsets":[2,10]}})";
  const auto file = [](const std::string& header) {
    return parse_json(header, "seed").dump() + "\n0123456789";
  };
  const File real = File::open(fixture("training/operations.safetensors"));
  return {
      pack({{"model.safetensors", file(first)}}), pack({{"model.safetensors", std::string(real.bytes())}}),
      pack({{"model.safetensors", without_header_size(real.bytes())}}),
      pack({{"model.safetensors.index.json", R"({"weight_map":{"a":"1.safetensors","x":"2.safetensors"}})"},
            {"1.safetensors", file(first)},
            {"2.safetensors", file(second)}})};
}

void read_encoder(const Config& json) {
  static const std::map<std::string_view, Checkpoint> weights = [] {
    std::map<std::string_view, Checkpoint> all;
    for (const EncoderFamily& family : encoder_families)
      all.emplace(family.model_type, ModelFiles(fixture(concat("models/", family.model_type))));
    return all;
  }();
  const EncoderConfig encoder(json);
  const TokenId ids[] = {0, encoder.padding, 7};
  TokenId positions[3];
  encoder.number_tokens(std::span(ids).first(std::min<Index>(3, encoder.max_length())), positions);
  require(positions[0] >= 0 && positions[0] < encoder.positions, "a position is in its table");
  const EncoderParameters parameters(weights.at(encoder.family->model_type), encoder);
  require(std::ssize(parameters.layers) == encoder.layers, "every layer has weights");
}

void read_decoder(const Config& json) {
  const RopeAttentionConfig attention = DecoderConfig(json).attention;
  require(attention.num_heads % attention.kv_heads == 0, "the heads form groups");
  if (attention.head_size > 1024) return;  // a checkpoint's shapes would have refused it
  require(std::ssize(rope_frequencies(attention.head_size, attention.rope)) * 2 == attention.head_size,
          "each pair has a frequency");
}

void read_labels(const Config& json, Index outputs, bool linear_head) {
  const Labels labels(json, outputs, linear_head);
  const Prediction prediction = labels.predict(std::vector<float>(outputs, 0.5F));
  require(labels.names().at(prediction.index) == prediction.label, "a prediction is one of the labels");
}

void read_configs(std::string_view input) {
  const Unpacked unpacked(input);
  const ModelFiles files = unpacked.files();
  attempt([&] { require(!EmbeddingConfig(files).pooling.empty(), "there is a pooling"); });
  attempt([&] { require(RerankingConfig(files).max_length >= 0, "a length is not negative"); });
  for (const Task task : {Task::classify, Task::generate}) attempt([&] { check_settings(files, task); });
  const Config json(files.open("config.json"));
  attempt([&] { read_encoder(json); });
  attempt([&] { read_decoder(json); });
  for (const Index outputs : {1, 2, 3}) attempt([&] { read_labels(json, outputs, input.size() % 2 == 0); });
}

std::vector<std::string> config_seeds() {
  std::vector<std::string> seeds;
  for (const char* model : {"bert", "distilbert", "roberta", "llama"})
    seeds.push_back(pack(bundle_of(concat("models/", model), {"config.json"})));
  for (
      const char* rope :
      {R"({"type":"linear","factor":2})",
       R"({"rope_type":"llama3","factor":8,"low_freq_factor":1,"high_freq_factor":4})",
       R"({"rope_type":"yarn","factor":4,"beta_fast":32,"original_max_position_embeddings":16,"mscale":NaN})",
       R"({"rope_type":"yarn","factor":4,"attention_factor":1.2,"truncate":false})"}) {
    Json llama = Config(File::open(fixture("models/llama/config.json"))).json();
    llama["rope_scaling"] = parse_json(rope, "seed");
    seeds.push_back(pack({{"config.json", llama.dump()}}));
  }
  const std::string encoder = R"([{"type":"sentence_transformers.models.Transformer","path":""})";
  for (const char* pooling : {R"({"pooling_mode":["cls","max"]})", R"({"pooling_mode_mean_tokens":true})"}) {
    seeds.push_back(
        pack({{"modules.json", encoder + R"(,{"type":"Pooling","path":"p"},{"type":"Normalize"}])"},
              {"p/config.json", pooling},
              {"sentence_bert_config.json", R"({"max_seq_length":8,"do_lower_case":false,"x":-Infinity})"},
              {sentence_prompts_file, R"({"prompts":{"q":"a "},"default_prompt_name":"q"})"}}));
  }
  return seeds;
}

/// What ClassifierTrainer saves and resumes, with a tiny model.
struct Run {
  static constexpr Index steps = 5;
  static constexpr const char* file = "run.safetensors";

  Json settings = parse_json(R"({"batch_size":2,"learning_rate":0.5,"dropout":null,"head":"linear"})", "run");
  Variables<> variables = make_variables();
  AdamW optimizer{variables, {}, std::make_shared<ThreadPool>(1)};

  static Variables<> make_variables() {
    Variables<> variables;
    variables.add("weight", {2, 3}, Tensor<float, 2>(2, 3), true);
    variables.add("frozen", {2}, Tensor<float, 2>(1, 2), false);
    return variables;
  }
};

void resume(std::string_view input) {
  const Unpacked unpacked(input);
  std::filesystem::remove(Run::file);  // file systems flush a file that is cut and written again
  std::ofstream(Run::file, std::ios::binary) << unpacked.files().open(Run::file).bytes();
  Run run;
  const auto is_zero = [](float value) { return value == 0; };
  const float* weight = run.variables["weight"].values().data();
  try {
    const auto losses =
        load_training_checkpoint(Run::file, run.settings, run.variables, run.optimizer, Run::steps);
    require(std::ssize(losses) == run.optimizer.steps() && std::ssize(losses) <= Run::steps,
            "the step is in the run");
    require(std::all_of(weight, weight + 6, [](float value) { return std::isfinite(value); }),
            "weights are finite");
  } catch (const FileError&) {
    require(std::all_of(weight, weight + 6, is_zero) && run.optimizer.steps() == 0,
            "a refusal changes nothing");
  }
}

std::vector<std::string> checkpoint_seeds() {
  const Run run;
  std::fill_n(run.variables["weight"].edit().data(), 6, 1.5F);
  save_training_checkpoint(Run::file, run.settings, run.variables, run.optimizer, {0.7, 0.6});
  return {pack({{Run::file, without_header_size(File::open(Run::file).bytes())}})};
}

}  // namespace

const Target safetensors{read_weights, weight_seeds};
const Target config{read_configs, config_seeds};
const Target checkpoint{resume, checkpoint_seeds};

}  // namespace attend::fuzz
