#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/backend/parameter.hpp"
#include "attend/io/safetensors.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// The value of the stored bytes at `at`. The 16-bit forms use no branch, so that loops over them vectorize.
template <Real Stored>
Wide<Stored> stored_value(const char* at) {
  std::conditional_t<sizeof(Stored) == 2, std::uint16_t, Stored> raw;
  std::memcpy(&raw, at, sizeof raw);
  if constexpr (std::same_as<Stored, bfloat16>) {
    return std::bit_cast<float>(std::uint32_t{raw} << 16);
  } else if constexpr (std::same_as<Stored, half>) {
    constexpr std::int32_t rebias = (127 - 15) << 23;
    const std::int32_t magnitude = raw & 0x7fff;
    const std::int32_t is_subnormal = -static_cast<std::int32_t>(magnitude < 0x0400);
    const std::int32_t is_infinite_or_nan = -static_cast<std::int32_t>(magnitude >= 0x7c00);
    const std::int32_t normal = (magnitude << 13) + rebias + (is_infinite_or_nan & rebias);
    const auto subnormal = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>((raw & 0x8000) << 16 | (is_subnormal & subnormal) | (~is_subnormal & normal));
  } else {
    return raw;
  }
}

/// Converts `count` stored elements, from the element `first` of `bytes`.
template <Real Stored, Real T>
void read_elements(const char* bytes, Index first, Index count, T* out) {
  constexpr Index width = sizeof(Stored);
  bytes += first * width;
  if constexpr (std::same_as<Stored, T>) {
    std::copy_n(bytes, count * width, reinterpret_cast<char*>(out));
  } else {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<T>(stored_value<Stored>(bytes + i * width));
  }
}

}  // namespace detail

/// A model's tensors by name, from one safetensors file or several. Nothing is read until a Parameter is.
class Checkpoint {
 public:
  explicit Checkpoint(File file) : name_(file.name()) { add(std::move(file)); }

  /// model.safetensors, or the shards that model.safetensors.index.json lists.
  explicit Checkpoint(const ModelFiles& files) {
    const std::string whole = "model.safetensors";
    const std::string index = whole + ".index.json";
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
      if (files.has("adapter_model.safetensors")) {
        throw FileError(files.name(), " has only an adapter, adapter_model.safetensors; join it to its base ",
                        "model with PEFT's merge_and_unload(), and save that");
      }
      throw FileError(files.name(), " has no ", whole, ", nor ", index, " for shards; download the weights");
    }
  }

  /// The file that messages call the checkpoint by.
  const std::string& name() const { return name_; }
  bool has(const std::string& name) const { return tensors_.contains(name); }
  std::vector<Index> shape(const std::string& name) const { return find(name).entry.shape; }

  /// A tensor of F32, F16, BF16 or F64 as a matrix of T, with the last axis as columns. It keeps the file
  /// alive, and when its last copy dies the stored bytes stop counting as resident memory.
  template <Real T = float>
  Parameter<T> parameter(const std::string& name, std::initializer_list<Index> expected_shape) const {
    if (!has(name)) {
      throw FileError(name_, " has no tensor ", name, ", expected with the shape ",
                      shape_text(expected_shape), "; ", mismatch);
    }
    const Stored& stored = find(name);
    const std::vector<Index>& shape = stored.entry.shape;
    if (!std::equal(shape.begin(), shape.end(), expected_shape.begin(), expected_shape.end())) {
      throw FileError(stored.file.name(), ": ", name, " has the shape ", shape_text(shape), ", expected ",
                      shape_text(expected_shape), "; ", mismatch);
    }
    const auto convert = converter<T>(name, stored);
    const Index columns = shape.empty() ? 1 : shape.back();
    Index rows = 1;
    for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) rows *= shape[axis];
    const std::shared_ptr<const char> bytes(
        stored.entry.bytes.data(),
        [file = stored.file, part = stored.entry.bytes](const char*) { file.release(part); });
    return {rows, columns, [bytes, columns, convert](Index first, Index count, T* out) {
              convert(bytes.get(), first * columns, count * columns, out);
            }};
  }

  /// A config with too few layers would run, and give other answers. `tensor` would belong to the next layer.
  void refuse_further_layer(const std::string& tensor, Index layers) const {
    if (!has(tensor)) return;
    throw FileError(name_, " has the tensor ", tensor, ", but config.json ends after ", layers, " layers; ",
                    mismatch);
  }

 private:
  static constexpr const char* mismatch = "check that the weights and the config are of the same model";

  struct Stored {
    File file;
    Safetensors::Entry entry;
  };

  /// Checkpoints converted from TensorFlow call a norm's weight and bias gamma and beta.
  static std::string current_name(std::string name) {
    if (name.ends_with("LayerNorm.gamma")) return name.replace(name.rfind('.'), name.npos, ".weight");
    if (name.ends_with("LayerNorm.beta")) return name.replace(name.rfind('.'), name.npos, ".bias");
    return name;
  }

  template <class T>
  static auto converter(const std::string& name, const Stored& stored) {
    const std::string& dtype = stored.entry.dtype;
    if (dtype == "F32") return &detail::read_elements<float, T>;
    if (dtype == "F16") return &detail::read_elements<half, T>;
    if (dtype == "BF16") return &detail::read_elements<bfloat16, T>;
    if (dtype == "F64") return &detail::read_elements<double, T>;
    throw FileError(stored.file.name(), ": ", name, " has the type ", excerpt(dtype),
                    ", expected F32, F16, BF16 or F64; use a checkpoint that is not quantized");
  }

  const Stored& find(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) throw FileError(name_, " has no tensor ", name);
    return found->second;
  }

  void add(File file) {
    const Safetensors contents(std::move(file));
    for (const auto& [name, entry] : contents.entries()) {
      if (!tensors_.emplace(current_name(name), Stored{contents.file(), entry}).second) {
        throw FileError(name_, " has the tensor ", excerpt(current_name(name)), " twice; ", fetch_again);
      }
    }
  }

  void add_shards(const ModelFiles& files, const Config& index) {
    name_ = index.name();
    std::set<std::string> shards;
    const Config places(index.at("weight_map"), name_ + ": \"weight_map\"");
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
  std::map<std::string, Stored> tensors_;
};

}  // namespace attend::inline ATTEND_ISA
