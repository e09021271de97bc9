#pragma once

#include <cstdint>

#include "weft/wire/ids.hpp"

// How `weft_probe` and the harness talk: through files in the probe's working folder.
namespace weft::harness::probe_files {

/// What the survey found, in ibnetdiscover's format.
inline constexpr const char* kTopology = "survey.topo";
/// One sentence a line.
inline constexpr const char* kFaults = "survey.faults";
/// For each switch a `TableHeading`, its LFT, and the service level from it to each LID.
inline constexpr const char* kTables = "survey.tables";
/// The LIDs to ask the SA about, one a line.
inline constexpr const char* kQueries = "sa.queries";
/// The nanoseconds that they took.
inline constexpr const char* kQueryTime = "sa.time";

struct TableHeading {
  Guid port_guid;
  std::uint32_t blocks;
  std::uint32_t service_levels;
};

}  // namespace weft::harness::probe_files
