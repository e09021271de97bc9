#include <algorithm>

#include "config/key_table.hpp"
#include "weft/base/text.hpp"

namespace weft {
namespace {

template <class Target, class... Kinds>
constexpr bool kPointsTo = (std::is_same_v<Target, Kinds*> || ...);

bool range_holds(const KeyRange& range, std::uint64_t number) {
  return (number >= range.least && number <= range.most) ||
         (number >= range.also_least && number <= range.also_most);
}

}  // namespace

std::optional<bool> parse_truth(std::string_view text) {
  const auto is = [text](std::string_view word) { return equals_ignoring_case(text, word); };
  if (is("true") || is("yes") || is("on") || is("1")) return true;
  if (is("false") || is("no") || is("off") || is("0")) return false;
  return std::nullopt;
}

std::string Flag::label() const {
  if (letter == 0) return fmt::format("--{}", name);
  return name.empty() ? fmt::format("-{}", letter) : fmt::format("-{}/--{}", letter, name);
}

std::string Key::accepted_values() const {
  if (std::holds_alternative<bool*>(target)) return "TRUE or FALSE";
  if (const auto* choice = std::get_if<Choice>(&target)) {
    const auto words = split(choice->words);
    return fmt::format("{} or {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
  }
  if (std::holds_alternative<std::string*>(target) ||
      std::holds_alternative<QosTableSettings*>(target)) {
    return "text";
  }
  if (range.most == KeyRange{}.most) return "a 64-bit number";
  std::string text = fmt::format("{} to {}", range.least, range.most);
  for (std::uint64_t also = range.also_least; also <= range.also_most; ++also) {
    text += fmt::format("{} {}", also == range.also_most ? " or" : ",", also);
  }
  return text;
}

Result<> Key::set(std::string_view value) const {
  const auto refuse = [&]() -> Result<> {
    if (std::holds_alternative<SecretKey*>(target)) return fail("must be {}", accepted_values());
    return fail("must be {}, not \"{}\"", accepted_values(), printable(value.substr(0, 40)));
  };
  return std::visit(
      [&]<class Target>(Target place) -> Result<> {
        if constexpr (kPointsTo<Target, QosTableSettings>) {
          return place->set(name, value);
        } else if constexpr (std::is_same_v<Target, Choice>) {
          const auto words = split(place.words);
          const auto word = std::find_if(words.begin(), words.end(), [&](std::string_view each) {
            return equals_ignoring_case(each, value);
          });
          if (word == words.end()) return refuse();
          *place.value = static_cast<std::uint8_t>(word - words.begin());
        } else if constexpr (kPointsTo<Target, std::string>) {
          *place = equals_ignoring_case(value, kUnsetValue) ? "" : value;
        } else if constexpr (kPointsTo<Target, bool>) {
          const auto truth = parse_truth(value);
          if (!truth) return refuse();
          *place = *truth;
        } else if constexpr (std::is_pointer_v<Target>) {
          // NVIDIA's manager takes a list of local ports.
          const std::size_t end = kPointsTo<Target, Guid> ? value.find(',') : value.npos;
          const bool is_unset = (kPointsTo<Target, Guid> || name == "m_key") &&
                                equals_ignoring_case(value, kUnsetValue);
          const auto number = parse_unsigned(is_unset ? "0" : trim(value.substr(0, end)));
          if (!number || !range_holds(range, *number)) return refuse();
          *place = static_cast<std::remove_pointer_t<Target>>(*number);
        }
        return {};
      },
      target);
}

std::string Key::get() const {
  return std::visit(
      [&]<class Target>(Target place) -> std::string {
        if constexpr (std::is_same_v<Target, Resting>) {
          return std::string{place.value};
        } else if constexpr (std::is_same_v<Target, Choice>) {
          return std::string{split(place.words)[*place.value]};
        } else if constexpr (kPointsTo<Target, QosTableSettings>) {
          return place->get(name);
        } else if constexpr (kPointsTo<Target, std::string>) {
          return place->empty() ? std::string{kUnsetValue} : *place;
        } else if constexpr (kPointsTo<Target, bool>) {
          return *place ? "TRUE" : "FALSE";
        } else if constexpr (kPointsTo<Target, Guid, SecretKey>) {
          return fmt::format("{:#018x}", place->value());
        } else if constexpr (kPointsTo<Target, std::uint64_t>) {
          return fmt::format("{:#018x}", *place);
        } else if constexpr (kPointsTo<Target, std::chrono::milliseconds, std::chrono::seconds>) {
          return std::to_string(place->count());
        } else {
          return flag.argument == "MASK" ? fmt::format("{:#04x}", *place) : std::to_string(*place);
        }
      },
      target);
}

const Key* find_key(const std::vector<KeySection>& table, std::string_view name) {
  for (const KeySection& section : table) {
    for (const Key& key : section.keys) {
      if (equals_ignoring_case(key.name, name)) return &key;
    }
  }
  return nullptr;
}

}  // namespace weft
