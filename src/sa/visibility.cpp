#include "sa/visibility.hpp"

#include <algorithm>

namespace weft::sa {
namespace {

bool is_full_member(PKey key) { return key == full_key(partition_of(key)); }

}  // namespace

std::span<const PKey> pkeys_of(const Port& port) {
  return port.pkeys.empty() ? std::span{&kDefaultPKeyFull, 1} : std::span<const PKey>{port.pkeys};
}

std::optional<PKey> membership(const Port& port, PKey key) {
  if (is_empty(key)) return std::nullopt;
  const auto keys = pkeys_of(port);
  for (const PKey form : {full_key(partition_of(key)), limited_key(partition_of(key))}) {
    if (std::find(keys.begin(), keys.end(), form) != keys.end()) return form;
  }
  return std::nullopt;
}

bool can_talk_in(const Port& left, const Port& right, PKey key) {
  const auto left_key = membership(left, key);
  const auto right_key = left_key ? membership(right, key) : std::nullopt;
  return left_key && right_key && (is_full_member(*left_key) || is_full_member(*right_key));
}

bool can_see(const Port& viewer, const Port& port) {
  const auto keys = pkeys_of(viewer);
  return &viewer == &port || std::any_of(keys.begin(), keys.end(), [&](PKey key) {
    return !is_empty(key) && can_talk_in(viewer, port, key);
  });
}

}  // namespace weft::sa
