#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "attend/io/writing.hpp"
#include "attend/train/adamw.hpp"

namespace attend::inline ATTEND_ISA {

inline constexpr const char* training_checkpoint_version = "1";

/// Saves a run between two steps. `settings` is an object of all that must be the same for the run to go on,
/// and `losses` has one for each step so far.
inline void save_training_checkpoint(const std::filesystem::path& file, const Json& settings,
                                     const Variables<>& variables, const AdamW& optimizer,
                                     const std::vector<double>& losses) {
  SafetensorsWriter writer(
      {{"attend_checkpoint", training_checkpoint_version}, {"settings", settings.dump()}});
  writer.add("losses", {std::ssize(losses)}, losses.data());
  for (const auto& variable : variables)
    writer.add("value/" + variable->name(), variable->shape(), variable->values().data());
  for (const auto& [variable, mean, mean_square] : optimizer.states()) {
    writer.add("mean/" + variable->name(), variable->shape(), mean.read().data());
    writer.add("mean_square/" + variable->name(), variable->shape(), mean_square.read().data());
  }
  replace_file(file, writer.pieces());
}

/// Restores the variables and the optimizer, and returns the losses. If it throws, nothing has changed.
inline std::vector<double> load_training_checkpoint(const std::filesystem::path& file, const Json& settings,
                                                    const Variables<>& variables, AdamW& optimizer,
                                                    Index total_steps) {
  const Safetensors stored(File::open(file));
  const Config metadata(stored.metadata(), file.string());
  if (!metadata.has("attend_checkpoint") || !stored.entries().contains("losses"))
    throw FileError(file.string(), " is not a training checkpoint");
  if (const auto version = metadata.get<std::string>("attend_checkpoint");
      version != training_checkpoint_version) {
    throw FileError(file.string(), " is a checkpoint of format version ", excerpt(version),
                    ", and only version ", training_checkpoint_version, " can be read");
  }
  const Json theirs = parse_json(metadata.get<std::string>("settings"), file.string());
  std::string differences;
  for (const auto& [key, ours] : settings.items()) {
    const Json saved = theirs.value(key, Json());
    if (saved != ours) differences += concat("; ", key, " was ", shown(saved), " and is now ", shown(ours));
  }
  if (!differences.empty()) throw FileError(file.string(), " belongs to another run", differences);

  std::vector<std::pair<std::string_view, void*>> copies;
  const auto plan = [&](const std::string& name, const char* dtype, const std::vector<Index>& shape,
                        void* to) {
    const auto found = stored.entries().find(name);
    if (found == stored.entries().end() || found->second.dtype != dtype || found->second.shape != shape)
      throw FileError(file.string(), " has no tensor ", name, " of ", dtype, " ", shape_text(shape));
    const std::string_view bytes = found->second.bytes;
    if (!(found->second.dtype == "F32" ? all_finite<float>(bytes) : all_finite<double>(bytes)))
      throw FileError(file.string(), " is damaged: ", name, " is not finite; start the run anew");
    stored.file().release(bytes);
    copies.emplace_back(bytes, to);
  };
  std::vector<double> losses(stored.entries().at("losses").bytes.size() / sizeof(double));
  if (std::ssize(losses) > total_steps)
    throw FileError(file.string(), " is from step ", losses.size(), ", and this run has only ", total_steps);
  plan("losses", "F64", {std::ssize(losses)}, losses.data());
  for (const auto& variable : variables)
    plan("value/" + variable->name(), "F32", variable->shape(), variable->edit().data());
  for (auto& [variable, mean, mean_square] : optimizer.states()) {
    plan("mean/" + variable->name(), "F32", variable->shape(), mean.edit().data());
    plan("mean_square/" + variable->name(), "F32", variable->shape(), mean_square.edit().data());
  }
  for (const auto& [bytes, to] : copies) {
    std::copy(bytes.begin(), bytes.end(), static_cast<char*>(to));
    stored.file().release(bytes);
  }
  optimizer.steps() = std::ssize(losses);
  return losses;
}

}  // namespace attend::inline ATTEND_ISA
