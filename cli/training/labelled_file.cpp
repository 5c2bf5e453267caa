#include "training/labelled_file.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "support/output.hpp"
#include "support/pairs.hpp"

namespace attend::cli {
namespace {

[[noreturn]] void refuse_as_class(const LabelledFile::Label& label, const std::string& cause) {
  throw FileError(label.place, ": the label \"", excerpt(label.name.spelling), "\" ", cause,
                  "; if these are classes, list them all with --labels, or else name the right column with ",
                  "--label-column");
}

/// A comma makes a list, and so does a space in brackets, as NumPy prints one. A semicolon or a bar does so
/// if one of the parts is also a label on its own.
bool is_label_list(const LabelName& name, const std::set<std::string>& keys) {
  if (name.spelling.contains(',')) return true;
  if (name.spelling.starts_with('[') && name.spelling.ends_with(']') && name.spelling.contains(' '))
    return true;
  if (name.key.find_first_of(";|") == std::string::npos) return false;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = name.key.find_first_of(";|", start);
    if (keys.contains(LabelName(name.key.substr(start, end - start)).key)) return true;
  }
  return false;
}

}  // namespace

LabelledFile::LabelledFile(InputOptions input) {
  input.labelled = true;
  Reader reader(input);
  std::map<std::string, std::size_t> indices;
  for (std::vector<Record> batch; !(batch = reader.next_batch(1 << 20)).empty();) {
    refuse_pairs(reader, batch, "train");
    for (Record& record : batch) {
      const auto [entry, is_new] = indices.try_emplace(record.label, labels.size());
      if (is_new) labels.push_back({LabelName(record.label), reader.place(record)});
      Label& label = labels[entry->second];
      if (label.name.spelling.empty())
        throw FileError(label.place, ": the label is missing; fill it in or remove the row");
      label.rows.push_back(texts.size());
      texts.push_back(std::move(record.text));
    }
  }
  if (texts.empty()) throw FileError(input_name(input), " holds no texts");
}

std::vector<std::string> LabelledFile::spellings() const {
  std::vector<std::string> spellings;
  for (const Label& label : labels) spellings.push_back(label.name.spelling);
  return spellings;
}

std::vector<std::string> LabelledFile::class_names() const {
  std::set<std::string> keys;
  for (const Label& label : labels) keys.insert(label.name.key);
  const bool decimal_commas = std::ranges::all_of(labels, &LabelName::decimal_comma, &Label::name);
  const LabelName& first = labels.front().name;
  std::map<std::pair<double, std::string>, std::string> ordered;
  for (const Label& label : labels) {
    const LabelName& name = label.name;
    const double value = name.number.value_or(0);
    if (value != std::round(value))
      refuse_as_class(label, "is a fractional number, as in regression, which train does not do");
    if (!decimal_commas && is_label_list(name, keys))
      refuse_as_class(label,
                      "is a list of labels or a decimal number, and train does neither multi-label "
                      "classification nor regression");
    if (name.number.has_value() != first.number.has_value()) {
      refuse_as_class(label,
                      concat("and the label \"", excerpt(first.spelling), "\" mix a word with a number"));
    }
    ordered.try_emplace({value, name.key}, name.number ? name.key : name.spelling);
    if (ordered.size() > max_labels) {
      throw FileError(label.place, ": there are more than ", max_labels,
                      " different labels; name the right column with --label-column");
    }
  }
  std::vector<std::string> names;
  for (const auto& entry : ordered) names.push_back(entry.second);
  return names;
}

}  // namespace attend::cli
