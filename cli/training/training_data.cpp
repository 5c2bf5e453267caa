#include "training/training_data.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "data/names.hpp"
#include "support/output.hpp"
#include "training/labelled_file.hpp"

namespace attend::cli {
namespace {

/// For each spelling of a label, the index of its name.
using LabelIndices = std::map<std::string, std::size_t>;

LabelIndices match_labels(const LabelledFile& file, const std::vector<std::string>& names,
                          Positions positions, const char* way_out) {
  LabelMatcher matcher(names, positions);
  LabelIndices indices;
  std::string place;
  try {
    for (const LabelledFile::Label& label : file.labels) {
      place = label.place;
      indices[label.name.spelling] = matcher.add(label.name.spelling);
    }
    matcher.check_complete();
  } catch (const ArgumentError& error) {
    throw FileError(place, ": ", error.what(), way_out);
  }
  return indices;
}

/// A run that is resumed keeps its labels, even where format 1 let it merge "1.1" with "1.10", or "A" with
/// "A-". The match can be this loose because the checkpoint's hash of the labels refuses a wrong one.
LabelIndices match_as_resumed(const LabelledFile& file, const std::vector<std::string>& names) {
  const LabelMatcher matcher(names, Positions::always);
  LabelIndices indices;
  for (const LabelledFile::Label& label : file.labels) {
    const std::string& spelling = label.name.spelling;
    const auto resembles = [&](const std::string& name) {
      return number_of(name) ? number_of(name) == number_of(spelling)
                             : folded(name).starts_with(folded(spelling));
    };
    const std::size_t index =
        matcher.find(label.name).value_or(std::ranges::find_if(names, resembles) - names.begin());
    if (index == names.size()) {
      throw FileError(label.place, ": the label \"", excerpt(spelling),
                      "\" is not one of those of the run to resume: ", excerpt(comma_separated(names), 200));
    }
    indices[spelling] = index;
  }
  return indices;
}

/// Takes the file's texts.
MatchedSet numbered(LabelledFile& file, const std::vector<std::string>& names, const LabelIndices& indices) {
  MatchedSet set;
  set.label_names = names;
  set.labels.resize(file.texts.size());
  set.texts = std::move(file.texts);
  std::set<std::pair<std::size_t, std::string>> spellings;  // in the order of their names
  for (const LabelledFile::Label& label : file.labels) {
    const std::size_t index = indices.at(label.name.spelling);
    spellings.emplace(index, label.name.spelling);
    for (const std::size_t row : label.rows) set.labels[row] = static_cast<int>(index);
  }
  for (const auto& [index, spelling] : spellings) set.matching.push_back({spelling, names[index]});
  return set;
}

/// A slip of the pen, "n/a" or a row of totals would become a class.
void note_lone_labels(const LabelledFile& file, const TrainingSet& set) {
  std::vector<std::size_t> rows(set.label_names.size());
  for (const int label : set.labels) ++rows[label];
  const auto lone = std::ranges::count(rows, std::size_t{1});
  if (lone == 0 || rows.size() <= 2) return;
  const auto label = std::ranges::find_if(
      file.labels, [&](const LabelledFile::Label& one) { return rows[set.labels[one.rows.front()]] == 1; });
  note(concat(label->place, ": only this row has the label \"", excerpt(label->name.spelling), '"',
              lone > 1 ? concat(", one of ", lone, " that occur once") : "",
              "; --labels refuses those that it does not list"));
}

}  // namespace

TrainingData::TrainingData(const InputOptions& input, const LabelOptions& labels) {
  LabelledFile file(input);
  std::vector<std::string> names = labels.names.empty() ? labels.of_checkpoint : labels.names;
  const bool declared = !names.empty();
  if (!declared) {
    const bool fits_model = LabelMatcher::one_to_one(file.spellings(), labels.of_model).has_value();
    names = fits_model ? labels.of_model : file.class_names();
    positions_ = fits_model ? LabelMatcher::positions_in_training(names) : Positions::never;
  }
  const char* way_out = "; correct the file, or list all the labels with --labels";
  indices_ = labels.of_checkpoint.empty() ? match_labels(file, names, positions_, way_out)
                                          : match_as_resumed(file, names);
  training_ = numbered(file, names, indices_);
  if (!declared) note_lone_labels(file, training_);

  const std::vector<int>& numbers = training_.labels;
  if (std::ranges::count(numbers, numbers.front()) == std::ssize(numbers)) {
    throw FileError(file.labels.front().place, ": this row and all others have the label \"",
                    excerpt(names[numbers.front()]), "\"; training needs at least two classes");
  }
}

MatchedSet TrainingData::read_evaluation(const InputOptions& input) const {
  LabelledFile file(input);
  const std::vector<std::string>& names = training_.label_names;
  // Labels that the training file has too mean the same here, even if they are only some of its numbers.
  const bool known = std::ranges::all_of(file.spellings(),
                                         [&](const std::string& label) { return indices_.contains(label); });
  if (known) return numbered(file, names, indices_);
  const char* way_out = positions_ == Positions::never
                            ? "; correct the file, or list all the labels with --labels"
                            : "; give the labels in this file by their names";
  return numbered(file, names,
                  match_labels(file, names, std::min(positions_, Positions::if_all_present), way_out));
}

}  // namespace attend::cli
