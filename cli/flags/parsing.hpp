// What CLI11 lacks.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "attend/core/error.hpp"

namespace attend::cli {

/// A flag that sets `value` by name. The first choice is the one that `value` starts with.
template <class Value, class T = Value>
void add_choice(CLI::App& command, const char* flag, Value& value, const char* help,
                const std::vector<std::pair<std::string_view, T>>& choices) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.emplace_back(choice.first);
  const auto set = [&value, choices](const std::string& chosen) {
    for (const auto& [name, meaning] : choices) {
      if (name == chosen) value = meaning;
    }
  };
  command.add_option_function<std::string>(flag, set, help)
      ->check(CLI::IsMember(names))
      ->default_str(names[0]);
}

/// Unlike CLI::Range, it refuses NaN, and says what it expects in the words of `expected`.
inline CLI::Validator number_within(double least, double most, const std::string& expected) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
            return fits ? std::string() : concat("got ", text, ", expected ", expected);
          },
          ""};
}

/// CLI11 reads "[a, b]" as a list, gives "{}" and "++" meanings too, and heeds -- only before the first text.
/// Such arguments are shielded by a leading space until they have been parsed.
inline void parse_verbatim(CLI::App& app, int argc, char** argv) {
  std::vector<std::string> reversed;
  bool flags_ended = false;
  for (const std::string argument : std::span(argv, argc).subspan(1)) {
    if (argument == "--" && !std::exchange(flags_ended, true)) continue;
    reversed.push_back(flags_ended || argument.find_first_of(" [{+%") == 0 ? ' ' + argument : argument);
  }
  std::reverse(reversed.begin(), reversed.end());
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      option->transform(
          [](const std::string& value) { return value.substr(value.starts_with(' ') ? 1 : 0); });
    }
  }
  app.parse(reversed);
}

}  // namespace attend::cli
