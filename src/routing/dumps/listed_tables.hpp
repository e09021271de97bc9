#pragma once

#include <string>
#include <vector>

#include "weft/config/table_files.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {

/// A table file, matched with the fabric as it is now.
struct MatchedTableFile {
  /// By switch index. Null for a switch that the file lacks.
  std::vector<const ListedTable*> tables;
  /// By LID in the file: the LID that it stands for now, or `kNoLid` if there is none.
  std::vector<Lid> present_lids;
};

/// Fails on a port that a switch does not have, and names unknown GUIDs in `warnings`.
Result<MatchedTableFile> match_table_file(const Topology& topology, const TableFile& file,
                                          std::vector<std::string>& warnings);

}  // namespace weft
