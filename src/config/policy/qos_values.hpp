#pragma once

#include <string_view>

#include "weft/config/qos.hpp"

namespace weft {

/// Adds a list such as `7-9, 11` to `set`, which the caller then sorts.
Result<> read_number_ranges(std::string_view text, std::string_view what, std::uint64_t most,
                            NumberSet& set);

/// The same for P_Keys, of which only the partitions count.
Result<> read_partition_ranges(std::string_view text, NumberSet& set);

/// Reads one line of a `qos-ulps` section into a level and its rules, or the default level.
Result<> read_ulp_rule(std::string_view text, const PartitionPolicy& partitions, QosRules& rules);

}  // namespace weft
