#include "config/assignments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxConfigLines = 4096;
constexpr std::size_t kMaxKeyLength = 64;

std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == right[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

std::pair<const Key*, std::size_t> nearest_key(const std::vector<KeySection>& table,
                                               std::string_view name) {
  std::pair<const Key*, std::size_t> nearest{&table.front().keys.front(), ~std::size_t{0}};
  for (const KeySection& section : table) {
    for (const Key& key : section.keys) {
      const std::size_t distance = edit_distance(name, key.name);
      if (distance < nearest.second) nearest = {&key, distance};
    }
  }
  return nearest;
}

bool means_nothing(std::string_view value) {
  // Some masks have 256 bits.
  const bool zero = value.starts_with("0x") && value.find_first_not_of('0', 2) == value.npos;
  return zero || parse_truth(value) == false || equals_ignoring_case(value, kUnsetValue);
}

bool is_at_rest(std::string_view value, std::string_view resting, const Places& places) {
  if (resting.ends_with(".conf")) {
    return means_nothing(value) ||
           (is_stock_path(value, resting, places) && is_absent(std::string{value}));
  }
  if (means_nothing(resting)) return means_nothing(value);
  if (resting == "TRUE") return parse_truth(value) == true;
  const auto number = parse_unsigned(value);
  return value == resting || (number && number == parse_unsigned(resting));
}

/// Judges by the name, so that it also covers keys that Weft has never heard of.
bool may_hold_secret(std::string_view name) {
  return name.ends_with("_key") || name.ends_with("_seed");
}

bool sounds_like_security(std::string_view name) {
  return name.ends_with("_key") || name.ends_with("_key_enable") || name.starts_with("m_key") ||
         name.starts_with("allowed_") || name.find("trust") != name.npos;
}

class AssignmentJudge {
 public:
  AssignmentJudge(const std::vector<KeySection>& table, const Places& places,
                  Configuration& configuration)
      : table_{table}, places_{places}, configuration_{configuration} {}

  /// `stands` is false for an assignment that a later one overrides.
  Result<> take(const Assignment& assignment, bool stands) {
    const Key* key = find_key(table_, assignment.key);
    if (key != nullptr && key->is_honoured()) {
      if (const auto set = key->set(assignment.value); !set) {
        return fail("{}: {} {}", assignment.origin, assignment.key, set.error().message);
      }
      const bool at_start = key->effect == KeyEffect::kAtStart;
      if (stands)
        report(assignment, "honoured",
               fmt::format("{}{}", key->help, at_start ? " (read at start only)" : ""));
      return {};
    }
    // Some congestion keys repeat by design, once for each service level.
    if (!stands && !assignment.key.starts_with("cc_ca_")) return {};
    if (key != nullptr) return take_foreign(assignment, *key);
    if (!is_vendor_key(assignment.key)) return take_unknown(assignment);
    const bool inert = means_nothing(assignment.value);
    report(assignment, inert ? "inert" : "unsupported",
           "Only NVIDIA's subnet manager has this key");
    if (!inert) vendor_.push_back(assignment.key);
    return {};
  }

  void summarise() {
    const auto notice = [this](std::string_view what, const auto& names) {
      if (names.empty()) return;
      configuration_.notices.push_back(fmt::format("{}: {}", what, fmt::join(names, ", ")));
    };
    notice("Ignored, because Weft lacks what they ask for (weft check --config explains)",
           unsupported_);
    notice("Ignored, because Weft does not need them", unneeded_);
    notice("Ignored, because only NVIDIA's subnet manager has them", vendor_);
  }

 private:
  Result<> take_foreign(const Assignment& assignment, const Key& key) {
    if (is_at_rest(assignment.value, key.get(), places_)) {
      report(assignment, "inert", "This value asks for nothing");
      return {};
    }
    if (key.effect == KeyEffect::kRefused) {
      return fail(
          "{}: {} is a security setting that Weft lacks. {}. Set it to {} to run without it",
          assignment.origin, assignment.key, key.help, key.get());
    }
    const bool unneeded = key.effect == KeyEffect::kUnneeded;
    report(assignment, unneeded ? "unneeded" : "unsupported", std::string{key.help});
    (unneeded ? unneeded_ : unsupported_).insert(assignment.key);
    return {};
  }

  /// A slip in a key that matters is an error. A name far from all others is more likely to come
  /// from a newer subnet manager, and is passed over.
  Result<> take_unknown(const Assignment& assignment) {
    const auto [nearest, distance] = nearest_key(table_, assignment.key);
    const std::string message =
        fmt::format("{}: unknown key {}; the nearest is {}", assignment.origin,
                    printable(assignment.key), nearest->name);
    const bool matters = nearest->is_honoured() || nearest->effect == KeyEffect::kRefused;
    if (distance <= 2 && matters) return Error{message};
    if (sounds_like_security(assignment.key) && !means_nothing(assignment.value)) {
      return fail("{}. It looks like a security setting, so it is not passed over", message);
    }
    configuration_.notices.push_back(message);
    report({assignment.key, "(hidden)", assignment.origin}, "unknown",
           fmt::format("Ignored; the nearest key is {}", nearest->name));
    return {};
  }

  void report(Assignment assignment, std::string_view verdict, std::string explanation) {
    if (may_hold_secret(assignment.key)) assignment.value = "(hidden)";
    configuration_.keys.push_back({std::move(assignment), verdict, std::move(explanation)});
  }

  const std::vector<KeySection>& table_;
  const Places& places_;
  Configuration& configuration_;
  std::set<std::string> unsupported_;
  std::set<std::string> unneeded_;
  std::vector<std::string> vendor_;
};

std::string_view without_outer_quotes(std::string_view value) {
  const bool quoted = value.size() >= 2 && value.front() == value.back() &&
                      (value.front() == '"' || value.front() == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

bool is_stock_path(std::string_view path, std::string_view name, const Places& places) {
  return std::any_of(
      places.stock_folders.begin(), places.stock_folders.end(),
      [&](const std::string& folder) { return path == fmt::format("{}/{}", folder, name); });
}

Result<std::vector<Assignment>> read_assignments(const std::string& path) {
  const auto file = TextFile::read(path, kMaxConfigBytes);
  if (!file) return file.error();
  std::vector<Assignment> assignments;
  for (const Line& line : file->lines()) {
    const std::string_view text = line.without_comment();
    if (text.empty()) continue;
    if (assignments.size() == kMaxConfigLines) {
      return file->error_at(line, fmt::format("more than {} settings", kMaxConfigLines));
    }
    const auto key_end = std::find_if(text.begin(), text.end(), [](unsigned char letter) {
      return std::isalnum(letter) == 0 && letter != '_' && letter != '-';
    });
    std::string key{text.begin(), key_end};
    std::transform(key.begin(), key.end(), key.begin(),
                   [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    const std::string_view value = trim(text.substr(key.size()));
    // The line is not quoted back, since it may hold a secret.
    if (value.empty())
      return file->error_at(line, "expected a key and a value; (null) unsets a key");
    if (key.empty() || key.size() > kMaxKeyLength || (*key_end != ' ' && *key_end != '\t') ||
        value.starts_with('=')) {
      return file->error_at(line,
                            "expected a key, then spaces or tabs, then the value, with no = sign");
    }
    assignments.push_back({std::move(key), std::string{without_outer_quotes(value)},
                           fmt::format("{}:{}", path, line.number)});
  }
  return assignments;
}

Result<> apply_assignments(const std::vector<Assignment>& assignments,
                           const std::vector<KeySection>& table, const Places& places,
                           Configuration& configuration) {
  std::map<std::string_view, const Assignment*> last;
  for (const Assignment& assignment : assignments) last[assignment.key] = &assignment;
  AssignmentJudge judge{table, places, configuration};
  for (const Assignment& assignment : assignments) {
    if (auto taken = judge.take(assignment, last[assignment.key] == &assignment); !taken)
      return taken;
  }
  judge.summarise();
  return {};
}

}  // namespace weft
