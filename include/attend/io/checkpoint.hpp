#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/io/stored_tensor.hpp"

namespace attend::inline ATTEND_ISA {

inline constexpr const char* merge_adapter =
    "join it to its base model with PEFT's merge_and_unload(), and save that in a new folder";

/// Transformers applies an adapter to the weights beside it, so they alone would give other answers.
inline void refuse_adapter(const ModelFiles& files) {
  if (!files.has("adapter_config.json")) return;
  throw FileError(files.name(), " has an adapter, as adapter_config.json says; ", merge_adapter);
}

/// config.json. An adapter's folder has none, and is told so first.
inline Config read_model_config(const ModelFiles& files) {
  refuse_adapter(files);
  return Config(files.open("config.json"));
}

/// A model's tensors by name, from one safetensors file or several. Their values are read on demand.
class Checkpoint {
 public:
  explicit Checkpoint(File file) : name_(file.name()) { add(std::move(file)); }

  /// model.safetensors, or the shards that model.safetensors.index.json lists.
  explicit Checkpoint(const ModelFiles& files) {
    refuse_adapter(files);
    if (files.has(whole)) {
      *this = Checkpoint(files.open(whole));
    } else if (files.has(index)) {
      add_shards(files, Config(files.open(index)));
    } else {
      for (const char* other :
           {"pytorch_model.bin", "pytorch_model.bin.index.json", "tf_model.h5", "flax_model.msgpack"}) {
        if (files.has(other))
          throw FileError(files.name(), " has its weights only in ", other, "; ", convert_weights);
      }
      if (files.has("adapter_model.safetensors"))
        throw FileError(files.name(), " has only an adapter, adapter_model.safetensors; ", merge_adapter);
      throw FileError(files.name(), " has no ", whole, ", nor ", index, " for shards; download the weights");
    }
  }

  static bool is_in(const ModelFiles& files) { return files.has(whole) || files.has(index); }

  /// The file that messages call the checkpoint by.
  const std::string& name() const { return name_; }
  bool has(const std::string& name) const { return tensors_.contains(name); }
  std::vector<Index> shape(const std::string& name) const { return find(name).entry.shape; }

  /// A tensor of F32, F16, BF16 or F64 as a matrix of T, with the last axis as columns.
  template <Real T = float>
  Parameter<T> parameter(const std::string& name, std::initializer_list<Index> expected_shape) const {
    if (!has(name)) {
      throw FileError(name_, " has no tensor ", name, ", expected with the shape ",
                      shape_text(expected_shape), "; ", mismatch);
    }
    const StoredTensor& stored = find(name);
    const std::vector<Index>& shape = stored.entry.shape;
    if (!std::equal(shape.begin(), shape.end(), expected_shape.begin(), expected_shape.end())) {
      throw FileError(stored.file.name(), ": ", name, " has the shape ", shape_text(shape), ", expected ",
                      shape_text(expected_shape), "; ", mismatch);
    }
    return stored.parameter<T>();
  }

  /// A config with too few layers would run, and give other answers. `tensor` would belong to the next layer.
  void refuse_further_layer(const std::string& tensor, Index layers) const {
    if (!has(tensor)) return;
    throw FileError(name_, " has the tensor ", tensor, ", but config.json ends after ", layers, " layers; ",
                    mismatch);
  }

 private:
  static constexpr const char *whole = "model.safetensors", *index = "model.safetensors.index.json";
  static constexpr const char* mismatch = "check that the weights and the config are of the same model";

  /// Checkpoints converted from TensorFlow call a norm's weight and bias gamma and beta.
  static std::string current_name(std::string name) {
    if (name.ends_with("LayerNorm.gamma")) return name.replace(name.rfind('.'), name.npos, ".weight");
    if (name.ends_with("LayerNorm.beta")) return name.replace(name.rfind('.'), name.npos, ".bias");
    return name;
  }

  const StoredTensor& find(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) throw FileError(name_, " has no tensor ", name);
    return found->second;
  }

  void add(File file) {
    const Safetensors contents(std::move(file));
    for (const auto& [name, entry] : contents.entries()) {
      if (!tensors_.emplace(current_name(name), StoredTensor{contents.file(), current_name(name), entry})
               .second) {
        throw FileError(name_, " has the tensor ", excerpt(current_name(name)), " twice; ", fetch_again);
      }
    }
  }

  void add_shards(const ModelFiles& files, const Config& listing) {
    name_ = listing.name();
    std::set<std::string> shards;
    const Config places(listing.at("weight_map"), name_ + ": \"weight_map\"");
    for (const auto& item : places.json().items()) {
      const auto shard = places.get<std::string>(item.key());
      // A downloaded index must not reach outside its folder.
      if (shard.empty() || shard == "." || shard == ".." ||
          shard.find_first_of(std::string_view("/\\\0", 3)) != shard.npos) {
        throw FileError(name_, " puts ", excerpt(item.key()), " in ", shown(shard),
                        ", which is not a plain file name");
      }
      if (!shards.insert(shard).second) continue;
      if (!files.has(shard))
        throw FileError(files.name(), " has no ", excerpt(shard), ", which ", name_,
                        " lists; download every shard");
      add(files.open(shard));
    }
  }

  std::string name_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace attend::inline ATTEND_ISA
