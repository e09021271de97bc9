#include "weft/fabric/link_settings.hpp"

#include <algorithm>

#include "weft/config/partitions.hpp"
#include "weft/fabric/link_kind.hpp"
#include "weft/fabric/port_policy.hpp"
#include "weft/wire/link_rate.hpp"

namespace weft {
namespace {

std::uint8_t lowest_code(std::initializer_list<std::uint8_t> codes) {
  return std::clamp<std::uint8_t>(std::min(codes), 1, 5);
}

std::uint8_t lane_limit(const Node& node, const PortOptions& options) {
  const NodeType type = node.info.get(NodeInfo::kNodeType);
  const std::uint8_t own = type == NodeType::kSwitch   ? options.max_op_vls_sw
                           : type == NodeType::kRouter ? options.max_op_vls_rtr
                                                       : options.max_op_vls_ca;
  return own != 0 ? own : options.max_op_vls;
}

// A host's link follows the host's limit, so that max_op_vls_ca may be above max_op_vls_sw.
std::uint8_t lane_limit(LinkEnd near, LinkEnd far, const PortOptions& options) {
  if (near.node.is_switch() != far.node.is_switch()) {
    return lane_limit(near.node.is_switch() ? far.node : near.node, options);
  }
  return std::min(lane_limit(near.node, options), lane_limit(far.node, options));
}

bool carries_traffic(LinkEnd near, LinkEnd far) {
  const auto [lower, higher] = std::minmax({near.port.info.state(), far.port.info.state()});
  return higher == PortState::kActive && lower >= PortState::kArmed;
}

/// The width and speed that the link would train to with these options.
LinkKind next_kind(PortInfo near, PortInfo far, const PortOptions& options) {
  enable_rates(near, options);
  enable_rates(far, options);
  const auto common = [&](auto field) { return unsigned{near.get(field)} & far.get(field); };
  return LinkKind::from_masks(
      common(PortInfo::kLinkWidthEnabled), common(PortInfo::kLinkSpeedEnabled),
      common(PortInfo::kLinkSpeedExtEnabled), common(PortInfo::kLinkSpeedExt2Enabled));
}

// A link below what is enabled may just be a bad one, so only a rate that is ruled out counts.
bool runs_above_limit(LinkEnd near, LinkEnd far, const PortOptions& options) {
  const PortOptions usual;
  if (options.force_link_width == usual.force_link_width &&
      options.force_link_speed == usual.force_link_speed &&
      options.force_link_speed_ext == usual.force_link_speed_ext) {
    return false;
  }
  const LinkKind now = LinkKind::of(near.port.info);
  const LinkKind next = next_kind(near.port.info, far.port.info, options);
  const LinkKind unforced = next_kind(near.port.info, far.port.info, usual);
  return (next.width < now.width && next.width < unforced.width) ||
         (next.speed < now.speed && next.speed < unforced.speed);
}

// Tables wrap round on a link with fewer lanes, and sites run so for years. So QoS needs more lanes
// only where the settings spell out both a table that uses them and a limit that allows them.
unsigned lanes_for_qos(LinkEnd near, LinkEnd far, const Options& options) {
  if (!options.qos || lane_limit(near, far, options.ports) == PortOptions{}.max_op_vls) return 1;
  return std::max(lanes_in_qos_table(options, near.node), lanes_in_qos_table(options, far.node));
}

// A link that carries some of the groups may be at work for those.
bool opens_first_group(std::uint8_t held_mtu, std::uint8_t fresh_mtu, const Options& options) {
  const auto carries_a_group = [&](std::uint8_t mtu) {
    return std::ranges::any_of(partitions_in_force(options).groups,
                               [mtu](const PredefinedGroup& group) { return group.mtu <= mtu; });
  };
  return held_mtu < fresh_mtu && !carries_a_group(held_mtu) && carries_a_group(fresh_mtu);
}

}  // namespace

LinkSettings fresh_link_settings(LinkEnd near, LinkEnd far, const PortOptions& options) {
  const PortInfo& one = near.port.info;
  const PortInfo& other = far.port.info;
  return {lowest_code({one.get(PortInfo::kVlCap), other.get(PortInfo::kVlCap),
                       lane_limit(near, far, options)}),
          lowest_code({one.get(PortInfo::kMtuCap), other.get(PortInfo::kMtuCap)})};
}

LinkSettings link_settings(LinkEnd near, LinkEnd far, const PortOptions& options) {
  return carries_traffic(near, far) ? LinkSettings::held_by(near.port.info)
                                    : fresh_link_settings(near, far, options);
}

std::uint8_t usable_lanes(LinkEnd near, LinkEnd far, const PortOptions& options) {
  return lowest_code(
      {link_settings(near, far, options).lanes, link_settings(far, near, options).lanes});
}

std::uint8_t usable_mtu(const Port& port) {
  const std::uint8_t most = port_mtu(port.info);
  const std::uint8_t agreed = port.info.get(PortInfo::kNeighborMtu);
  const bool is_agreed = port.peer && port.info.state() >= PortState::kArmed && agreed != 0;
  return is_agreed ? std::min(most, agreed) : most;
}

void enable_rates(PortInfo& port, const PortOptions& options) {
  const auto enable = [&port](auto enabled, auto supported, std::uint8_t option) {
    const auto allowed = static_cast<std::uint8_t>(option & port.get(supported));
    if (allowed != 0) port.set(enabled, allowed);
  };
  enable(PortInfo::kLinkWidthEnabled, PortInfo::kLinkWidthSupported, options.force_link_width);
  enable(PortInfo::kLinkSpeedEnabled, PortInfo::kLinkSpeedSupported, options.force_link_speed);
  enable(PortInfo::kLinkSpeedExtEnabled, PortInfo::kLinkSpeedExtSupported,
         options.force_link_speed_ext);
  if (options.force_link_speed_ext == kDisableExtendedSpeeds) {
    port.set(PortInfo::kLinkSpeedExtEnabled, 0);
  }
}

LinkChange link_change(LinkEnd near, LinkEnd far, const Options& options, unsigned engine_lanes) {
  if (!carries_traffic(near, far)) return {};
  const LinkSettings held = LinkSettings::held_by(near.port.info);
  const LinkSettings held_there = LinkSettings::held_by(far.port.info);
  const LinkSettings fresh = fresh_link_settings(near, far, options.ports);
  const bool retrains = runs_above_limit(near, far, options.ports);
  const auto bounce = [retrains](std::string_view reason) {
    return LinkChange{LinkChange::Kind::kNeedsBounce, reason, retrains};
  };
  if (held.lanes != held_there.lanes) return bounce("its ends disagree on their lanes");
  if (held.mtu != held_there.mtu) return bounce("its ends disagree on their MTU");
  if (held.mtu > fresh.mtu) return bounce("its MTU is more than one end can take");
  if (opens_first_group(held.mtu, fresh.mtu, options)) {
    return bounce("its MTU is too small for every broadcast group");
  }
  if (held.lanes < fresh.lanes) {
    const unsigned lanes = lane_count(held.lanes);
    if (lanes < engine_lanes) return bounce("the routing engine needs more lanes");
    if (lanes < lanes_for_qos(near, far, options)) return bounce("the QoS tables need more lanes");
  }
  if (held == fresh && !retrains) return {};
  if (options.ports.bounce_links)
    return bounce("its settings have changed, and bounce_links is on");
  return {LinkChange::Kind::kWaits,
          held.lanes != fresh.lanes ? "lanes"
          : held.mtu != fresh.mtu   ? "MTU"
                                    : "width or speed",
          retrains};
}

void for_each_link_change(const Topology& topology, const Options& options, unsigned engine_lanes,
                          const std::function<void(NodeRef, PortNum, const LinkChange&)>& visit) {
  topology.for_each_node([&](NodeRef ref, const Node& node) {
    for (std::size_t at = 0; at < node.ports.size(); ++at) {
      const Port& port = node.ports[at];
      const PortNum number = node.number_of(at);
      if (!port.peer || std::pair{port.peer, port.peer_port} < std::pair{ref, number}) continue;
      const Node& peer = *topology.find(port.peer);
      const LinkChange change =
          link_change({node, port}, {peer, peer.port(port.peer_port)}, options, engine_lanes);
      if (change.kind != LinkChange::Kind::kNone) visit(ref, number, change);
    }
  });
}

}  // namespace weft
