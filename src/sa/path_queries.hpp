#pragma once

#include "sa/aliases.hpp"
#include "sa/exchange.hpp"
#include "weft/actors/multicast_snapshot.hpp"
#include "weft/base/published.hpp"

namespace weft::sa {

void list_paths(Exchange& exchange, const Aliases& aliases,
                const Published<MulticastSnapshot>& multicast);

void list_multipaths(Exchange& exchange, const Aliases& aliases);

}  // namespace weft::sa
