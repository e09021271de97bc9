#pragma once

#include <optional>

#include "sa/aliases.hpp"
#include "sa/exchange.hpp"
#include "weft/actors/multicast_actor.hpp"

namespace weft::sa {

void list_members(Exchange& exchange, const Aliases& aliases,
                  std::shared_ptr<const MulticastSnapshot> multicast);

/// The join or leave for the multicast actor, or nothing if the exchange has been refused.
std::optional<MulticastRequest> admit_membership_change(Exchange& exchange, const Aliases& aliases,
                                                        const MulticastSnapshot& multicast);

}  // namespace weft::sa
