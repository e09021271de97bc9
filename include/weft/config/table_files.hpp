#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/wire/ids.hpp"

namespace weft {

/// What a file lists for one switch.
struct ListedTable {
  /// Of an LFT: one exit port for each LID, `kNoPort` where none is listed.
  /// Of a hop matrix: for each of `lids`, the ports that have the fewest hops and then `kNoPort`.
  std::vector<std::uint8_t> ports;
  /// Of a hop matrix: the LIDs in the order listed.
  std::vector<Lid> lids;
  /// Only the fabric can tell whether the switch has this port, so its line is remembered.
  PortNum highest_port;
  std::size_t highest_port_line = 0;

  bool operator==(const ListedTable&) const = default;
};

struct TableFile {
  std::string name;
  /// By node GUID.
  std::map<Guid, ListedTable> switches;
  /// By LID: the port that had it when the file was written, or 0 if the file does not say.
  std::vector<Guid> owners;

  bool operator==(const TableFile&) const = default;
};

struct TableFiles {
  std::optional<TableFile> lfts;
  std::optional<TableFile> hop_matrix;

  bool operator==(const TableFiles&) const = default;
};

/// Reads `opensm-lfts.dump`, `opensm.fdbs` or the output of `dump_lfts` and `ibroute`.
Result<TableFile> read_lft_file(const std::string& path);

/// Reads `lfts_file` and `lid_matrix_dump_file`. Either path may be empty; null if both are.
Result<std::shared_ptr<const TableFiles>> read_table_files(const std::string& lfts_path,
                                                           const std::string& hop_matrix_path);

}  // namespace weft
