#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "routing/dumps/subnet_dump.hpp"
#include "routing/graph/delivery_tree.hpp"
#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"
#include "weft/routing/dumps.hpp"

namespace weft {
namespace {

constexpr std::array<std::string_view, 8> kDumpNames{
    "opensm-subnet.lst",      "opensm.fdbs",
    "opensm.mcfdbs",          "opensm-lfts.dump",
    "opensm-lid-matrix.dump", "opensm-ftree-ca-order.dump",
    "opensm-path-sl.dump",    "opensm-sl2vl.dump"};

std::string_view dumped_type_name(const Node& node) {
  if (node.is_switch()) return "Switch";
  return node.info.get(NodeInfo::kNodeType) == NodeType::kRouter ? "Router" : "Channel Adapter";
}

/// Fills the characters from `at` on with a number, zeros leading.
template <unsigned Base>
void put_digits(std::string& text, std::size_t at, std::size_t width, unsigned number) {
  for (; width > 0; number /= Base) text[at + --width] = "0123456789abcdef"[number % Base];
}

void list_exits(MftAddress address, const MftBlock& block, std::map<Lid, std::string>& exits) {
  for (unsigned entry = 0; entry < kMlidsPerBlock; ++entry) {
    const Lid mlid{kFirstMulticastLid.value() + address.block * kMlidsPerBlock + entry};
    for (unsigned ports = block.get(MftBlock::ports_of(mlid)); ports != 0; ports &= ports - 1) {
      const auto bit = static_cast<unsigned>(std::countr_zero(ports));
      exits[mlid] += fmt::format(" 0x{:03X} ", address.position * kPortsPerPosition + bit);
    }
  }
}

/// The large dumps have millions of lines, so the text of a LID's line is made once, and each
/// switch copies it and fills in its own digits.
class DumpWriter {
 public:
  DumpWriter(const Routes& routes, const TextSink& sink)
      : routes_{routes},
        topology_{*routes.topology},
        sink_{sink},
        lids_{delivered_lids(topology_)} {
    for (SwitchIndex index = 0; index < topology_.switches.size(); ++index) {
      if (topology_.switches[index]) switches_.push_back(index);
    }
    std::sort(switches_.begin(), switches_.end(),
              [&](SwitchIndex a, SwitchIndex b) { return guid_of(a) < guid_of(b); });
  }

  void fdbs() {
    const std::shared_ptr<const HopMatrix> distances = hops_of(routes_);
    const Cabling cabling{topology_};
    std::vector<std::string> openings;
    for (unsigned lid = 0; lid <= top_lid(); ++lid)
      openings.push_back(fmt::format("0x{:04X} : ", lid));
    for (const SwitchIndex at : switches_) {
      print("dump_ucast_routes: Switch {}\nLID    : Port : Hops : Optimal\n", guid_of(at));
      auto target = lids_.begin();
      for (Lid lid{1}; lid.value() <= top_lid(); lid = Lid{lid.value() + 1}) {
        while (target->lid < lid) ++target;
        text_ += openings[lid.value()];
        const PathHop hop{at, routes_.lfts[at].port(lid)};
        if (target->lid != lid || hop.port == kNoPort) {
          text_ += "UNREACHABLE\n";
        } else {
          fdbs_entry(*distances, cabling, hop, *target);
        }
      }
      flush();
    }
  }

  void multicast_fdbs(const MulticastTables& multicast) {
    std::vector<std::vector<MftAddress>> addresses(topology_.switches.size());
    multicast.for_each([&](MftAddress address, const MftBlock&) {
      if (address.switch_index < addresses.size())
        addresses[address.switch_index].push_back(address);
    });
    for (const SwitchIndex at : switches_) {
      std::map<Lid, std::string> exits;
      for (const MftAddress address : addresses[at])
        list_exits(address, *multicast.find(address), exits);
      if (!exits.empty()) print("\nSwitch {}\nLID    : Out Port(s)\n", guid_of(at));
      for (const auto& [mlid, ports] : exits) print("0x{:04X} :{}\n", mlid.value(), ports);
      flush();
    }
  }

  void lfts() {
    constexpr std::size_t kPortColumn = 7;
    std::vector<std::string> lines;
    for (const DeliveredLid& target : lids_) {
      const Node& node = *topology_.find(target.node);
      lines.push_back(fmt::format("{:#06x} 000 # {} portguid {}: '{}'\n", target.lid.value(),
                                  dumped_type_name(node), node.port_guid(),
                                  printable(node.description)));
    }
    for (const SwitchIndex at : switches_) {
      const Node& node = *topology_.switches[at];
      print("Unicast lids [0-{}] of switch Lid {} guid {} ('{}'):\n", top_lid(), node.lid,
            node.node_guid(), printable(node.description));
      for (std::size_t index = 0; index < lids_.size(); ++index) {
        const PortNum port = routes_.lfts[at].port(lids_[index].lid);
        if (port.value() >= node.ports.size()) continue;
        text_ += lines[index];
        put_digits<10>(text_, text_.size() - lines[index].size() + kPortColumn, 3, port.value());
      }
      print("{} lids dumped\n", top_lid());
      flush();
    }
  }

  void lid_matrix() {
    const std::shared_ptr<const HopMatrix> distances = hops_of(routes_);
    for (const SwitchIndex at : switches_) {
      print("Switch: guid {}\n", guid_of(at));
      for (const DeliveredLid& target : lids_) {
        if (target.node.is_switch())
          lid_matrix_line(distances->from(target.node.index), at, target);
      }
      flush();
    }
  }

  void host_order() {
    for (const NodeRef host : *routes_.host_order) {
      const Node* node = topology_.find(host);
      if (node == nullptr) {
        text_ += "0xFFFF\tDUMMY\n";
      } else {
        print("{:#06x}\t{}\n", node->lid.value(), printable(node->description));
      }
    }
    flush();
  }

  void path_sls() {
    std::vector<std::string> endings;
    endings.reserve(lids_.size());
    for (const DeliveredLid& target : lids_) endings.push_back(fmt::format(" {} ", target.lid));
    for (const DeliveredLid& source : lids_) {
      const Node& node = *topology_.find(source.node);
      if (source.lid != node.lid) continue;
      const std::string guid = fmt::format("{}", node.node_guid());
      for (std::size_t index = 0; index < lids_.size(); ++index) {
        const unsigned level = routes_.lanes->service_level(source.last_hop.from, lids_[index].lid);
        text_.append(guid).append(endings[index]).append(fmt::format_int{level}.c_str()) += '\n';
      }
      flush();
    }
  }

  void sl_to_vl() {
    for (const SwitchIndex at : switches_) {
      const std::vector<Port>& ports = topology_.switches[at]->ports;
      for (std::size_t out = 1; out < ports.size(); ++out) {
        if (!ports[out].peer) continue;
        const std::string lanes = lanes_by_level(ports[out]);
        for (std::size_t in = 0; in < ports.size(); ++in) {
          if (in == 0 || ports[in].peer) print("{} {} {}{}\n", guid_of(at), in, out, lanes);
        }
      }
      flush();
    }
  }

 private:
  Guid guid_of(SwitchIndex index) const { return topology_.switches[index]->node_guid(); }
  unsigned top_lid() const { return lids_.empty() ? 0U : lids_.back().lid.value(); }

  template <class... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  void flush() {
    sink_(text_);
    text_.clear();
  }

  void fdbs_entry(const HopMatrix& distances, const Cabling& cabling, PathHop hop,
                  const DeliveredLid& target) {
    const auto distance = distances.from(target.last_hop.from);
    const SwitchIndex next = cabling.beyond(hop.from, hop.port.value());
    if (hop != target.last_hop && (next == kNobody || distance[next] == HopMatrix::kUnreachable)) {
      return print("{:03}  : HOPS UNKNOWN\n", hop.port.value());
    }
    const unsigned beyond = target.node.is_host() ? 1 : 0;
    const unsigned fewest = distance[hop.from] + beyond;
    const unsigned hops = hop == target.last_hop ? beyond : 1 + distance[next] + beyond;
    const std::size_t start = text_.size();
    text_ += "000  : 00   : ";
    put_digits<10>(text_, start, 3, hop.port.value());
    put_digits<10>(text_, start + 7, 2, std::min(hops, 99U));
    if (hops <= fewest) {
      text_ += "yes\n";
      return;
    }
    const std::vector<Port>& ports = topology_.switches[hop.from]->ports;
    const auto better = std::find_if(ports.begin(), ports.end(), [&](const Port& port) {
      return port.peer.is_switch() && distance[port.peer.index] < distance[hop.from];
    });
    print("No {} hop path possible via port {}!\n", fewest,
          better != ports.end() ? PortNum{better - ports.begin()} : target.last_hop.port);
  }

  void lid_matrix_line(std::span<const std::uint8_t> distance, SwitchIndex at,
                       const DeliveredLid& target) {
    if (distance[at] == HopMatrix::kUnreachable) return;
    print("{:#06x}: {:02x}", target.lid.value(), distance[at]);
    const std::vector<Port>& ports = topology_.switches[at]->ports;
    for (std::size_t number = 1; number < ports.size(); ++number) {
      const NodeRef peer = ports[number].peer;
      text_ += " ff";
      if (!peer.is_switch() || distance[peer.index] == HopMatrix::kUnreachable) continue;
      put_digits<16>(text_, text_.size() - 2, 2, distance[peer.index] + 1U);
    }
    print(" # portguid {}\n", topology_.find(target.node)->port_guid());
  }

  /// The port's own table where Weft manages it; otherwise what the engine asks for.
  std::string lanes_by_level(const Port& port) const {
    const LaneRange range = routes_.lane_range();
    std::string text;
    for (unsigned level = 0; level < 16; ++level) {
      const bool engines = level >= range.first && level < range.first + range.count;
      const unsigned lane =
          port.qos ? port.qos->sl_to_vl.get(SlToVlTable::lane_of(level)) : (engines ? level : 0);
      text += fmt::format("{}{:x}", level % 2 == 0 ? " 0x" : "", lane);
    }
    return text;
  }

  const Routes& routes_;
  const Topology& topology_;
  const TextSink& sink_;
  std::vector<DeliveredLid> lids_;
  std::vector<SwitchIndex> switches_;
  std::string text_;
};

bool dump_applies(Dump dump, const Routes& routes) {
  if (dump == Dump::kHostOrder) return routes.host_order != nullptr;
  return (dump != Dump::kPathSls && dump != Dump::kSlToVl) || routes.lanes != nullptr;
}

}  // namespace

std::string_view dump_name(Dump dump) { return kDumpNames.at(static_cast<std::size_t>(dump)); }

Result<> write_dump(Dump dump, const Routes& routes, const std::string& folder,
                    const MulticastTables& multicast) {
  const std::string path = fmt::format("{}/{}", folder, dump_name(dump));
  if (!dump_applies(dump, routes)) {
    unlink(path.c_str());
    return {};
  }
  Result<> written = replace_file_in_pieces(path, [&](const TextSink& sink) {
    DumpWriter writer{routes, sink};
    switch (dump) {
      case Dump::kSubnet:
        return write_subnet_dump(*routes.topology, sink);
      case Dump::kFdbs:
        return writer.fdbs();
      case Dump::kMulticastFdbs:
        return writer.multicast_fdbs(multicast);
      case Dump::kLfts:
        return writer.lfts();
      case Dump::kLidMatrix:
        return writer.lid_matrix();
      case Dump::kHostOrder:
        return writer.host_order();
      case Dump::kPathSls:
        return writer.path_sls();
      case Dump::kSlToVl:
        return writer.sl_to_vl();
    }
  });
  // An outdated dump misleads, and on a full disk it takes room that the LIDs need.
  if (!written) unlink(path.c_str());
  return written;
}

Result<> write_dumps(const Routes& routes, const std::string& folder,
                     const MulticastTables& multicast) {
  for (std::size_t index = 0; index < kDumpNames.size(); ++index) {
    if (Result<> done = write_dump(static_cast<Dump>(index), routes, folder, multicast); !done) {
      return done;
    }
  }
  return {};
}

}  // namespace weft
