#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "attend/io/model_writer.hpp"
#include "attend/models/label_matcher.hpp"
#include "attend/models/labels.hpp"
#include "attend/models/stored_encoder.hpp"
#include "attend/train/linear_head.hpp"
#include "attend/train/train_options.hpp"

namespace attend::inline ATTEND_ISA {

/// A classifier in training: its variables, from a base model and a kept or new head, and the files that
/// they are saved as. It copies all that it needs, so the base may then be replaced.
class ClassifierWeights {
 public:
  ClassifierWeights(const ModelFiles& base, const std::vector<std::string>& labels,
                    const TrainOptions& options)
      : json_(read_model_config(base)),
        config_(json_),
        labels_(labels),
        seed_(options.seed),
        executor_(options.load.make_executor()),
        prefix_(concat(config_.family->model_type, '.')) {
    if (const auto rate = options.dropout)
      config_.dropout = {*rate, *rate, config_.family->distilled ? 0 : *rate, *rate};
    if (options.head == Head::linear && 2 * linear_head::outputs(label_count()) > config_.width) {
      throw ArgumentError("TrainOptions: a linear head on this model can have at most ", config_.width / 2,
                          " labels, and got ", label_count());
    }
    const StoredEncoder stored(base);
    const Copier copier{stored.checkpoint, stored.parameters.prefix, *this, !options.freeze_encoder};
    static_cast<void>(EncoderParameters(copier, config_));
    add_head(stored, options.head);

    files_["config.json"] = saved_config().dump(2) + "\n";
    for (const char* name : tokenizer_file_names) {
      if (base.has(name)) files_[name] = base.open(name).bytes();
    }
    // Without a limit, Transformers' tokenizer would not cut texts to what the model takes.
    files_.try_emplace("tokenizer_config.json",
                       Json{{"model_max_length", config_.max_length()}}.dump(2) + "\n");
    with_files([](const auto&) {});  // weights that could not be saved are refused now, and not after the run
  }

  const EncoderConfig& config() const { return config_; }
  const Variables<>& variables() const { return variables_; }
  const std::string& config_text() const { return files_.at("config.json"); }
  /// Which of the base's labels each of ours took its weights from. Empty if the head is new.
  const std::vector<LabelMatch>& kept_labels() const { return kept_labels_; }

  /// Calls `use` with the contents of the model's files by name, which refer to the variables' memory.
  void with_files(const auto& use) const {
    SafetensorsWriter writer;
    for (const auto& variable : variables_) {
      if (!variable->name().starts_with("linear."))
        writer.add(variable->name(), variable->shape(), variable->values().data());
    }
    linear_head::Stored stored;
    if (const HeadParameters head(variables_, config_, prefix_); head.linear()) {
      stored = linear_head::store(head.classifier, config_, label_count());
      writer.add(pooler_name(prefix_) + ".weight", {config_.width, config_.width},
                 stored.pooler_weight.data());
      writer.add(pooler_name(prefix_) + ".bias", {config_.width}, stored.pooler_bias.data());
      writer.add(classifier_name() + ".weight", {label_count(), config_.width},
                 stored.classifier_weight.data());
      writer.add(classifier_name() + ".bias", {label_count()}, stored.classifier_bias.data());
    }
    std::map<std::string, Pieces> files{{"model.safetensors", writer.pieces()}};
    for (const auto& [name, contents] : files_) files[name] = {contents};
    use(files);
  }

 private:
  /// Answers like a checkpoint, and makes a variable of each tensor that it is asked for.
  struct Copier {
    const Checkpoint& checkpoint;
    const std::string& stored_prefix;
    ClassifierWeights& to;
    bool trainable;

    static bool has(const std::string&) { return false; }  // so it is asked with the family's prefix
    Parameter<> parameter(const std::string& name, std::initializer_list<Index> shape) const {
      const std::string stored_name = stored_prefix + name.substr(to.prefix_.size());
      return to.variables_.add(name, shape, checkpoint.parameter(stored_name, shape).tensor(), trainable);
    }
  };

  struct Layer {
    Tensor<float, 2> weight, bias;
  };

  Index label_count() const { return std::ssize(labels_); }
  std::string classifier_name() const { return config_.family->head.classifier; }
  std::string pooler_name(const std::string& prefix) const {
    return (config_.family->head.prefixed ? prefix : "") + config_.family->head.pooler;
  }

  void add(const std::string& name, Layer layer) {
    const Index outputs = layer.weight.shape(0);
    variables_.add(name + ".weight", {outputs, config_.width}, std::move(layer.weight), true);
    variables_.add(name + ".bias", {outputs}, std::move(layer.bias), true);
  }

  void add_head(const StoredEncoder& base, Head kind) {
    const Checkpoint& checkpoint = base.checkpoint;
    const std::string pooler = pooler_name(base.parameters.prefix);
    const bool has_pooler = checkpoint.has(pooler + ".weight");
    const bool has_classifier = checkpoint.has(classifier_name() + ".weight");
    std::optional<Affine> linear;
    std::optional<Layer> kept;
    if (base.has_head() && (has_pooler || checkpoint.has("linear.weight"))) {
      const HeadParameters head = base.head();
      linear = linear_head::recover(head, config_);
      if (linear.has_value() == (kind == Head::linear))
        kept = matched(head, linear.value_or(head.classifier));
    }
    if (kind == Head::linear)
      return add("linear", kept ? std::move(*kept) : uniform_layer(linear_head::outputs(label_count())));
    if (has_pooler && (!linear || !has_classifier)) {
      const Affine stored = Affine::linear(checkpoint, pooler, config_.width, config_.width);
      add(pooler_name(prefix_), {stored.weight.tensor(), stored.bias.tensor()});
    } else {
      add(pooler_name(prefix_), normal_layer(config_.width));
    }
    add(classifier_name(), kept ? std::move(*kept) : normal_layer(label_count()));
  }

  std::uint64_t next_seed() { return derive_seed(seed_, SeedUse::initial_values, draws_++); }

  /// As Transformers starts a layer.
  Layer normal_layer(Index outputs) {
    const NormalOptions normal{.seed = next_seed(), .deviation = json_.get("initializer_range", 0.02)};
    return {random_normal({outputs, config_.width}, normal, *executor_), Tensor<float, 2>(1, outputs)};
  }

  /// As torch.nn.Linear does.
  Layer uniform_layer(Index outputs) {
    const double bound = 1 / std::sqrt(static_cast<double>(config_.width));
    return {random_uniform({outputs, config_.width}, {next_seed(), -bound, bound}, *executor_),
            random_uniform({1, outputs}, {next_seed(), -bound, bound}, *executor_)};
  }

  /// The last layer of the base's head with its rows in our labels' order, if those are the head's labels.
  std::optional<Layer> matched(const HeadParameters& head, const Affine& last) {
    if (head.outputs() != (head.linear() ? linear_head::outputs(label_count()) : label_count()))
      return std::nullopt;
    const std::vector<std::string> names = Labels(json_, head.outputs(), head.linear()).names();
    const auto order = LabelMatcher::one_to_one(labels_, names);
    if (!order || names.size() != labels_.size()) return std::nullopt;
    for (Index i = 0; i < label_count(); ++i) kept_labels_.push_back({labels_[i], names[(*order)[i]]});
    return reordered(last, {order->begin(), order->end()});
  }

  Layer reordered(const Affine& stored, const std::vector<Index>& order) const {
    if (stored.weight.rows == 1) {
      const float sign = order.front() == 0 ? 1 : -1;
      return {stored.weight.scaled(sign).tensor(), stored.bias.scaled(sign).tensor()};
    }
    const Tensor<float, 2> bias = stored.bias.tensor();
    Layer layer{Tensor<float, 2>(label_count(), config_.width), Tensor<float, 2>(1, label_count())};
    for (Index i = 0; i < label_count(); ++i) {
      stored.weight.read(order[i], 1, layer.weight[i].data());
      layer.bias(0, i) = bias(0, order[i]);
    }
    return layer;
  }

  Json saved_config() const {
    Json json = json_.json();
    for (const char* stale :
         {"id2label", "label2id", "num_labels", "_num_labels", "_name_or_path", "finetuning_task",
          "sbert_ce_default_activation_function", "sentence_transformers"}) {
      json.erase(stale);
    }
    json["model_type"] = config_.family->model_type;
    json["architectures"] = {config_.family->classifier_class};
    json["problem_type"] = "single_label_classification";
    json["dtype"] = json["torch_dtype"] = "float32";
    for (Index i = 0; i < label_count(); ++i) {
      json["id2label"][concat(i)] = labels_[i];
      json["label2id"][labels_[i]] = i;
    }
    return json;
  }

  Config json_;
  EncoderConfig config_;
  std::vector<std::string> labels_;
  std::vector<LabelMatch> kept_labels_;
  std::uint64_t seed_;
  Index draws_ = 0;
  std::shared_ptr<Executor> executor_;
  std::string prefix_;
  Variables<> variables_;
  std::map<std::string, std::string> files_;  // all but the weights
};

}  // namespace attend::inline ATTEND_ISA
