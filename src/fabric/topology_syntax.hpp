#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "weft/base/text_file.hpp"
#include "weft/fabric/link_kind.hpp"
#include "weft/wire/node_info.hpp"

namespace weft {

/// What a file calls a node: any text, or a letter and a GUID, which may be written in either case.
struct NodeId {
  /// Points into the file. Empty if there is a GUID.
  std::string_view text;
  Guid guid;
  char letter = 0;

  std::string shown() const;
  bool operator==(const NodeId&) const = default;

  struct Hash {
    std::size_t operator()(const NodeId& id) const noexcept {
      return id.text.empty() ? id.guid.value() : std::hash<std::string_view>{}(id.text);
    }
  };
};

/// What one line of a topology file says about a cable, from one end.
struct CableEntry {
  Line line;
  PortNum number;
  Guid guid;
  NodeId peer_id;
  PortNum peer_port{1};
  Lid lid;
  std::uint8_t lmc = 0;
  LinkKind kind;
};

struct NodeEntry {
  Line line;
  NodeType type;
  unsigned port_count = 0;
  NodeId id;
  std::string description;
  Guid guid;
  /// A switch's port 0, where it differs from `guid`.
  Guid port_guid;
  Guid system_guid;
  std::optional<std::uint32_t> vendor;
  std::optional<std::uint16_t> device;
  bool enhanced_port0 = false;
  Lid lid;
  std::uint8_t lmc = 0;
  std::vector<CableEntry> ports;
};

/// Checks each line on its own. Whether the entries agree with each other is left to the caller.
Result<std::vector<NodeEntry>> read_node_entries(const TextFile& file);

/// The same for what `ibnetdiscover -p` prints. Empty if the file has no such line.
Result<std::vector<NodeEntry>> read_port_list(const TextFile& file);

}  // namespace weft
