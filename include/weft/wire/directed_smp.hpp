#pragma once

#include <algorithm>

#include "weft/wire/dr_path.hpp"
#include "weft/wire/mad.hpp"

namespace weft {

/// A request that takes `path` all the way, with no key, modifier or data yet.
inline Mad directed_smp(Method method, AttributeId attribute, const DrPath& path = {}) {
  const auto exits = path.exits();
  Mad mad;
  mad.set(Mad::kBaseVersion, 1)
      .set(Mad::kClass, MadClass::kDirectedSmp)
      .set(Mad::kClassVersion, 1)
      .set(Mad::kMethod, method)
      .set(Mad::kHopCount, static_cast<std::uint8_t>(exits.size()))
      .set(Mad::kAttribute, attribute)
      .set(Mad::kDrSlid, kPermissiveLid)
      .set(Mad::kDrDlid, kPermissiveLid);
  std::copy(exits.begin(), exits.end(), mad.initial_path().begin() + 1);
  return mad;
}

}  // namespace weft
