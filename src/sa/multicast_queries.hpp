#pragma once

#include "sa/aliases.hpp"
#include "sa/exchange.hpp"
#include "weft/actors/multicast_actor.hpp"

namespace weft::sa {

void list_members(Exchange& exchange, const Aliases& aliases,
                  std::shared_ptr<const MulticastSnapshot> multicast);

/// A join or a leave.
void change_membership(Exchange& exchange, const Aliases& aliases, MulticastActor& multicast);

}  // namespace weft::sa
