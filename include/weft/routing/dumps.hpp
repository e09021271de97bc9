#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/config/table_files.hpp"
#include "weft/fabric/mft.hpp"
#include "weft/routing/routes.hpp"

namespace weft {

/// OpenSM's dump files, and the two that tell `ibdmchk` about lanes.
enum class Dump : std::uint8_t {
  kSubnet,
  kFdbs,
  kMulticastFdbs,
  kLfts,
  kLidMatrix,
  kHostOrder,
  kPathSls,
  kSlToVl,
};

/// Such as "opensm-subnet.lst".
std::string_view dump_name(Dump dump);

/// Replaces one file in `folder`, a switch at a time, so that memory stays small. It blocks.
/// `kSubnet` needs only `Routes::topology`. A dump that says nothing about these routes, such as
/// `kHostOrder` when there is no order, is removed, since an old one would mislead.
Result<> write_dump(Dump dump, const Routes& routes, const std::string& folder,
                    const MulticastTables& multicast = {});

/// Writes them all.
Result<> write_dumps(const Routes& routes, const std::string& folder,
                     const MulticastTables& multicast = {});

/// Reads `opensm-subnet.lst`. It does not record the LMC, which hosts are given from `lmc`.
Result<Topology> read_subnet_dump(const std::string& path, std::uint8_t lmc = 0);

/// The file's tables by switch index. An entry whose port is named follows that port to its
/// present LID. GUIDs that the fabric lacks are named in `warnings`.
Result<std::vector<Lft>> tables_from_file(const Topology& topology, const TableFile& file,
                                          std::vector<std::string>& warnings);

/// Reads lines of source node GUID, destination LID and SL. An unlisted path gets the lowest.
Result<LaneMap> read_path_sls(const Topology& topology, const std::string& path);

}  // namespace weft
