// A training checkpoint is a safetensors file of the losses, the variables and the optimizer's moments.
// Format 2 is format 1 with a checksum of its settings and of its tensors, in the order that they are saved.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "attend/io/checksum.hpp"
#include "attend/io/writing.hpp"
#include "attend/train/adamw.hpp"

namespace attend::inline ATTEND_ISA {
namespace detail {

/// A checkpoint that is being read.
class StoredRun {
 public:
  explicit StoredRun(const std::filesystem::path& path)
      : name_(path.string()), stored_(File::open(path)), metadata_(stored_.metadata(), name_) {
    if (!metadata_.has("attend_checkpoint") || !stored_.entries().contains("losses"))
      throw FileError(name_, " is not a training checkpoint");
    if (format() != "1" && format() != "2") {
      throw FileError(name_, " is a checkpoint of format version ", excerpt(format()),
                      ", and only versions 1 and 2 can be read");
    }
    checksum_.add(metadata_.get<std::string>("settings"));
  }

  Json settings() const { return parse_json(metadata_.get<std::string>("settings"), name_); }
  Index steps() const { return stored_.entries().at("losses").size / Index{sizeof(double)}; }

  /// Checks a tensor, a piece at a time, and notes where it is to go.
  template <class T>
  void plan(const std::string& name, const std::vector<Index>& shape, T* to) {
    const char* dtype = std::same_as<T, float> ? "F32" : "F64";
    const auto found = stored_.entries().find(name);
    if (found == stored_.entries().end() || found->second.dtype != dtype || found->second.shape != shape)
      throw FileError(name_, " has no tensor ", name, " of ", dtype, " ", shape_text(shape));
    const Safetensors::Entry& entry = found->second;
    constexpr Index piece = 4096 * Checksum::block, width = sizeof(T);
    std::vector<T> values(std::min(piece, entry.size) / width);
    for (Index done = 0; done < entry.size; done += piece) {
      const std::span bytes(reinterpret_cast<char*>(values.data()), std::min(piece, entry.size - done));
      stored_.file().read(entry.offset + done, bytes);
      if (!cpu::all_finite(values.data(), std::ssize(bytes) / width)) refuse(name + " is not finite");
      checksum_.add({bytes.data(), bytes.size()});
    }
    copies_.emplace_back(entry.offset, std::span(reinterpret_cast<char*>(to), entry.size));
  }

  /// Copies the tensors that were planned, if they are as they were saved.
  void restore() const {
    if (format() != "1" && metadata_.get<std::string>("checksum") != concat(checksum_.value()))
      refuse("its contents do not match its checksum");
    for (const auto& [offset, to] : copies_) stored_.file().read(offset, to);
  }

 private:
  std::string format() const { return metadata_.get<std::string>("attend_checkpoint"); }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw FileError(name_, " is damaged: ", cause, "; copy it again, or start the run anew");
  }

  std::string name_;
  Safetensors stored_;
  Config metadata_;
  Checksum checksum_;
  std::vector<std::pair<Index, std::span<char>>> copies_;
};

}  // namespace detail

/// Saves a run between two steps. `settings` is an object of all that must be the same for the run to go on,
/// and `losses` has one for each step so far.
inline void save_training_checkpoint(const std::filesystem::path& file, const Json& settings,
                                     const Variables<>& variables, const AdamW& optimizer,
                                     const std::vector<double>& losses) {
  SafetensorsWriter writer({{"attend_checkpoint", "2"}, {"settings", settings.dump()}});
  writer.add("losses", {std::ssize(losses)}, losses.data());
  for (const auto& variable : variables)
    writer.add("value/" + variable->name(), variable->shape(), variable->values().data());
  for (const auto& [variable, mean, mean_square] : optimizer.states()) {
    writer.add("mean/" + variable->name(), variable->shape(), mean.read().data());
    writer.add("mean_square/" + variable->name(), variable->shape(), mean_square.read().data());
  }
  Checksum checksum;
  checksum.add(settings.dump());
  for (const std::string_view tensor : writer.tensors()) checksum.add(tensor);
  writer.add_metadata("checksum", concat(checksum.value()));
  replace_file(file, writer.pieces());
}

/// The `settings` that a checkpoint was saved with.
inline Json training_checkpoint_settings(const std::filesystem::path& file) {
  return detail::StoredRun(file).settings();
}

/// Restores the variables and the optimizer, and returns the losses. If it refuses the file, they are as
/// they were.
inline std::vector<double> load_training_checkpoint(const std::filesystem::path& file, const Json& settings,
                                                    const Variables<>& variables, AdamW& optimizer,
                                                    Index total_steps) {
  detail::StoredRun stored(file);
  const Json theirs = stored.settings();
  std::string differences;
  for (const auto& [key, ours] : settings.items()) {
    const Json saved = theirs.value(key, Json());
    if (saved != ours) differences += concat("; ", key, " was ", shown(saved), " and is now ", shown(ours));
  }
  if (!differences.empty()) throw FileError(file.string(), " belongs to another run", differences);
  if (stored.steps() > total_steps)
    throw FileError(file.string(), " is from step ", stored.steps(), ", and this run has only ", total_steps);

  std::vector<double> losses(stored.steps());
  stored.plan("losses", {std::ssize(losses)}, losses.data());
  for (const auto& variable : variables)
    stored.plan("value/" + variable->name(), variable->shape(), variable->edit().data());
  for (auto& [variable, mean, mean_square] : optimizer.states()) {
    stored.plan("mean/" + variable->name(), variable->shape(), mean.edit().data());
    stored.plan("mean_square/" + variable->name(), variable->shape(), mean_square.edit().data());
  }
  stored.restore();
  optimizer.steps() = std::ssize(losses);
  return losses;
}

}  // namespace attend::inline ATTEND_ISA
