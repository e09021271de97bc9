#include "weft/config/reference.hpp"

#include <fmt/format.h>

#include "config/key_table.hpp"
#include "weft/base/text.hpp"

namespace weft {
namespace {

struct FlagLine {
  std::string usage;
  std::string help;
};

struct FlagGroup {
  std::string_view title;
  std::vector<FlagLine> lines;
};

std::string flag_usage(const Flag& flag) {
  std::string usage = flag.label();
  if (const std::size_t slash = usage.find('/'); slash != usage.npos) usage.replace(slash, 1, ", ");
  return flag.argument.empty() ? usage : fmt::format("{} {}", usage, flag.argument);
}

std::vector<FlagGroup> flag_groups() {
  std::vector<FlagGroup> groups{{"General"}};
  for (const ProcessFlag& process : process_flags()) {
    groups.back().lines.push_back({flag_usage(process.flag), std::string{process.help}});
  }
  Settings defaults;
  FlagGroup foreign{"Flags of OpenSM's that Weft does not act on"};
  for (const KeySection& section : key_table(defaults)) {
    FlagGroup group{section.title};
    for (const Key& key : section.keys) {
      if (!key.flag) continue;
      std::string help{key.help};
      const std::string value = key.get();
      if (key.is_honoured() && !key.flag.argument.empty() && value != kUnsetValue)
        help += fmt::format(" [{}]", value);
      if (key.effect == KeyEffect::kRefused) help += ", so this stops start-up";
      (key.is_honoured() ? group : foreign).lines.push_back({flag_usage(key.flag), help});
    }
    if (!group.lines.empty()) groups.push_back(std::move(group));
  }
  groups.push_back(std::move(foreign));
  return groups;
}

std::string wrapped_help(const FlagLine& line) {
  constexpr std::size_t kIndent = 32;
  constexpr std::size_t kWidth = 100;
  std::string text;
  std::string row = "  " + line.usage;
  const auto end_row = [&] { text += std::exchange(row, "") + "\n"; };
  if (row.size() >= kIndent) end_row();
  for (const std::string_view word : split(line.help)) {
    if (row.size() + 1 + word.size() > kWidth) end_row();
    row = fmt::format("{:{}} {}", row, kIndent, word);
  }
  end_row();
  return text;
}

std::string markdown_flag(const Flag& flag) {
  return flag ? fmt::format("`{}`", flag_usage(flag)) : "";
}

std::string honoured_keys_table(const KeySection& section) {
  std::string text = "| Key | Flag | Default | Takes | Meaning |\n|---|---|---|---|---|\n";
  for (const Key& key : section.keys) {
    text += fmt::format("| `{}`{} | {} | `{}` | {} | {} |\n", key.name,
                        key.effect == KeyEffect::kAtStart ? " (restart)" : "",
                        markdown_flag(key.flag), key.get(), key.accepted_values(), key.help);
  }
  return text;
}

/// Neighbours with the same explanation share a row.
std::string foreign_keys_table(const KeySection& section) {
  std::string text = "| Keys, with the value that asks for nothing | In Weft |\n|---|---|\n";
  std::vector<std::string> names;
  for (auto key = section.keys.begin(); key != section.keys.end(); ++key) {
    names.push_back(fmt::format("`{} {}`{}", key->name, key->get(),
                                key->flag ? fmt::format(" (`{}`)", key->flag.label()) : ""));
    if (std::next(key) != section.keys.end() && std::next(key)->help == key->help) continue;
    text += fmt::format("| {} | {} |\n", fmt::join(names, ", "), key->help);
    names.clear();
  }
  return text;
}

std::string roff_escaped(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped += letter == '-' ? "\\-" : std::string(1, letter);
  return escaped;
}

}  // namespace

std::string usage_text() {
  std::string text =
      "Usage: weftsm [FLAG]...\n"
      "An InfiniBand subnet manager that takes OpenSM's flags and files. Flags override the "
      "configuration\nfile. Long names also take one dash or a unique prefix. See weftsm(8).\n";
  for (const FlagGroup& group : flag_groups()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const FlagLine& line : group.lines) text += wrapped_help(line);
  }
  return text;
}

std::string keys_as_markdown() {
  std::string text = "\n## Flags without a key\n\n| Flag | Meaning |\n|---|---|\n";
  for (const ProcessFlag& process : process_flags()) {
    text += fmt::format("| {} | {} |\n", markdown_flag(process.flag), process.help);
  }
  Settings defaults;
  for (const KeySection& section : key_table(defaults)) {
    text += fmt::format("\n## {}\n\n{}", section.title,
                        section.keys.front().is_honoured() ? honoured_keys_table(section)
                                                           : foreign_keys_table(section));
  }
  return text;
}

std::string flags_as_roff() {
  std::string text;
  for (const FlagGroup& group : flag_groups()) {
    text += fmt::format(".SS {}\n", group.title);
    for (const FlagLine& line : group.lines) {
      text +=
          fmt::format(".TP\n.B \"{}\"\n{}\n", roff_escaped(line.usage), roff_escaped(line.help));
    }
  }
  return text;
}

}  // namespace weft
