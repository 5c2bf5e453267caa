#include "training/training_data.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>
#include <variant>

#include "attend/core/error.hpp"
#include "support/output.hpp"

namespace attend::cli {
namespace {

/// What tells labels apart, and orders them. Unlike `folded`, it keeps "A-" from becoming "A".
using LabelIdentity = std::variant<double, std::string>;

LabelIdentity identity_of(const std::string& label) {
  if (const std::optional<double> number = number_of(label)) return *number;
  return caseless(label);
}

/// A file before its labels are numbered.
struct LabelledFile {
  struct Label {
    std::string name, place;  // as it first occurs
    std::vector<std::size_t> rows{};
  };

  std::vector<std::string> texts;
  std::map<LabelIdentity, Label> labels;

  explicit LabelledFile(InputOptions input) {
    input.labelled = true;
    Reader reader(input);
    for (std::vector<Record> batch; !(batch = reader.next_batch(1 << 20)).empty();) {
      for (Record& record : batch) {
        const std::string name(without_margins(record.label));
        if (name.empty())
          throw FileError(reader.place(record), ": the label is missing; fill it in or remove the row");
        Label& label = labels[identity_of(name)];
        if (label.rows.empty()) label = {name, reader.place(record)};
        if (labels.size() > max_labels) {
          throw FileError(label.place, ": there are more than ", max_labels,
                          " different labels; name the right column with --label-column");
        }
        label.rows.push_back(texts.size());
        texts.push_back(std::move(record.text));
      }
    }
    if (texts.empty()) throw FileError(input_name(input), " holds no texts");
  }

  /// The labels as they occur. Whole numbers lose the ".0" that a spreadsheet may have given them.
  std::vector<std::string> own_names() const {
    const auto& [first_identity, first] = *labels.begin();
    const auto& [last_identity, last] = *labels.rbegin();
    if (first_identity.index() != last_identity.index()) {
      throw FileError(last.place, ": the label \"", excerpt(last.name), "\" is a word, but \"",
                      excerpt(first.name),
                      "\" is a number; correct one, or list all the labels with --labels");
    }
    const bool whole = std::ranges::all_of(labels, [](const auto& entry) {
      const double* number = std::get_if<double>(&entry.first);
      return number != nullptr && *number == std::round(*number);
    });
    std::vector<std::string> names;
    for (const auto& [identity, label] : labels) {
      const bool respelled = whole && label.name.find_first_of(".,") != std::string::npos;
      names.push_back(respelled ? fixed(std::get<double>(identity), 0) : label.name);
    }
    return names;
  }

  /// A slip of the pen, "n/a" or a row of totals would become a class.
  void note_lone_labels() const {
    const auto is_lone = [](const auto& entry) { return entry.second.rows.size() == 1; };
    const auto lone = std::ranges::count_if(labels, is_lone);
    if (lone == 0 || labels.size() <= 2) return;
    const Label& label = std::ranges::find_if(labels, is_lone)->second;
    note(concat(label.place, ": only this row has the label \"", excerpt(label.name), '"',
                lone > 1 ? concat(", one of ", lone, " that occur once") : "",
                "; --labels refuses those that it does not list"));
  }

  bool matches_one_to_one(const std::vector<std::string>& names) const {
    if (names.size() != labels.size()) return false;
    const LabelMatcher matcher(names);
    std::set<std::size_t> matched;
    try {
      for (const auto& entry : labels) matched.insert(matcher.index(entry.second.name, ""));
    } catch (const FileError&) {
      return false;
    }
    return matched.size() == names.size();
  }

  /// Gives up the texts. A label is one of `names` itself, or else whichever `matcher` takes it for.
  TrainingSet numbered(const std::vector<std::string>& names, const std::optional<LabelMatcher>& matcher) {
    std::map<LabelIdentity, std::size_t> known;
    for (const std::string& name : names) {
      if (!known.emplace(identity_of(name), known.size()).second)
        throw FlagError("the label \"", excerpt(name), "\" is listed twice");
    }
    std::vector<int> numbers(texts.size());
    for (const auto& [identity, label] : labels) {
      const auto found = known.find(identity);
      if (found == known.end() && !matcher) {
        throw FileError(label.place, ": the label \"", excerpt(label.name),
                        "\" is not in the training data, which has ", excerpt(comma_separated(names), 200));
      }
      const std::size_t number =
          found != known.end() ? found->second : matcher->index(label.name, label.place);
      for (const std::size_t row : label.rows) numbers[row] = static_cast<int>(number);
    }
    return {std::move(texts), std::move(numbers), names};
  }
};

}  // namespace

TrainingData::TrainingData(const InputOptions& input, const LabelOptions& labels) {
  LabelledFile file(input);
  std::vector<std::string> names = labels.names;
  if (names.empty() && file.matches_one_to_one(labels.of_model)) names = labels.of_model;
  if (names.empty()) {
    names = file.own_names();
  } else {
    matcher_.emplace(names);
  }
  if (labels.names.empty()) file.note_lone_labels();
  training_ = file.numbered(names, matcher_);

  const std::vector<int>& numbers = training_.labels;
  if (std::count(numbers.begin(), numbers.end(), numbers.front()) == std::ssize(numbers)) {
    throw FileError(file.labels.begin()->second.place, ": this row and all others have the label \"",
                    excerpt(names[numbers.front()]), "\"; training needs at least two classes");
  }
}

TrainingSet TrainingData::read_evaluation(const InputOptions& input) const {
  return LabelledFile(input).numbered(training_.label_names, matcher_);
}

}  // namespace attend::cli
