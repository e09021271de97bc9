#include "control/health/link_rates.hpp"

#include <algorithm>
#include <map>

namespace weft {
namespace {

/// The extended speeds mean nothing on a device that lacks them.
unsigned extended_speeds(const Node& node, unsigned mask) {
  return node.end_port().info.has(capability::kExtendedSpeeds) ? mask : 0;
}

unsigned extended_speeds2(const Node& node, unsigned mask) {
  return node.end_port().info.has2(capability2::kExtendedSpeeds2) ? mask : 0;
}

/// The masks of PortInfo that say which widths and speeds a port may use.
struct RateMasks {
  unsigned widths, speeds, extended, extended2;

  static RateMasks supported(const Node& node, PortNum number) {
    const PortInfo& port = node.port(number).info;
    return {port.get(PortInfo::kLinkWidthSupported), port.get(PortInfo::kLinkSpeedSupported),
            extended_speeds(node, port.get(PortInfo::kLinkSpeedExtSupported)),
            extended_speeds2(node, port.get(PortInfo::kLinkSpeedExt2Supported))};
  }
  static RateMasks allowed(const Node& node, PortNum number) {
    const PortInfo& port = node.port(number).info;
    return supported(node, number) & RateMasks{port.get(PortInfo::kLinkWidthEnabled),
                                               port.get(PortInfo::kLinkSpeedEnabled),
                                               port.get(PortInfo::kLinkSpeedExtEnabled),
                                               port.get(PortInfo::kLinkSpeedExt2Enabled)};
  }

  RateMasks operator&(RateMasks other) const {
    return {widths & other.widths, speeds & other.speeds, extended & other.extended,
            extended2 & other.extended2};
  }
  LinkKind best() const { return LinkKind::from_masks(widths, speeds, extended, extended2); }
};

bool falls_short(LinkKind kind, LinkKind best) {
  return kind.width < best.width || kind.speed < best.speed;
}

/// Sound hardware that is sold to run below what its masks promise. Only its peers can tell it from
/// a link that has fallen back.
bool may_be_by_design(const LinkView& link, LinkKind kind, LinkKind best) {
  using enum LinkKind::Speed;
  // A port that could be bundled with its neighbours, and has an ordinary cable.
  if (kind.width == 4 && kind.speed == best.speed) return true;
  // Cables for 40 Gb/s between FDR ports.
  if (kind == LinkKind{4, kFdr10} && best.speed == kFdr) return true;
  // HDR100 and NDR200 adapters offer four lanes and the top speed, but not both at once.
  const auto speed_below = static_cast<LinkKind::Speed>(static_cast<int>(best.speed) - 1);
  return link.peer_ref.is_host() && best.width == 4 && best.speed >= kHdr &&
         (kind == LinkKind{2, best.speed} || kind == LinkKind{4, speed_below});
}

/// The adapter is a slower model than its switch, and runs as fast as it can. The models of one
/// series share a device ID, so it would otherwise count as a peer of the faster ones.
bool is_limited_by_its_adapter(const LinkView& link, LinkKind kind) {
  const LinkKind adapter = RateMasks::supported(link.peer, link.peer_port).best();
  return link.peer_ref.is_host() && kind.width == 4 && kind.speed >= adapter.speed &&
         adapter.speed < RateMasks::supported(link.node, link.port).best().speed;
}

/// Links are peers if they join the same models of device.
using ModelPair = std::pair<std::uint64_t, std::uint64_t>;

std::uint64_t model_of(const Node& node) {
  const std::uint64_t device = node.info.get(NodeInfo::kDeviceId);
  const std::uint64_t vendor = node.info.get(NodeInfo::kVendorId);
  // Some files give no device IDs. Makers number each series of devices in a range of its own.
  const std::uint64_t maker = device != 0 ? vendor : node.node_guid().value() >> 32;
  return std::uint64_t{node.is_switch()} << 48 | maker << 16 | device;
}

ModelPair models_of(const LinkView& link) {
  const std::uint64_t one = model_of(link.node), other = model_of(link.peer);
  return {std::min(one, other), std::max(one, other)};
}

/// How many links of a group run at each rate.
class RateCounts {
 public:
  void add(const LinkView& link) {
    auto& [count, kind] = by_mbps_[mbps_at(link.node, link.port)];
    if (count++ == 0) kind = kind_at(link.node, link.port);
    ++total_;
  }

  bool is_mixed() const { return by_mbps_.size() > 1; }
  std::size_t total() const { return total_; }

  double share_above(std::uint32_t mbps) const {
    std::size_t faster = 0;
    for (auto each = by_mbps_.upper_bound(mbps); each != by_mbps_.end(); ++each)
      faster += each->second.first;
    return static_cast<double>(faster) / static_cast<double>(total_);
  }

  LinkKind commonest_above(std::uint32_t mbps) const {
    return std::max_element(by_mbps_.upper_bound(mbps), by_mbps_.end(),
                            [](const auto& left, const auto& right) {
                              return left.second.first < right.second.first;
                            })
        ->second.second;
  }

 private:
  std::map<std::uint32_t, std::pair<std::size_t, LinkKind>> by_mbps_;
  std::size_t total_ = 0;
};

// A rack of older cables or adapters is slow together and on purpose. So a link must stand out at
// one of its switches, or stand out from nearly the whole fabric without being the rule there.
bool is_slower_than(const LinkView& link, const RateCounts& at_switch,
                    const RateCounts& in_fabric) {
  constexpr double kShareAtSwitch = 0.75, kShareInFabric = 0.9;
  const std::uint32_t mbps = mbps_at(link.node, link.port);
  const double nearby = at_switch.share_above(mbps);
  if (nearby >= kShareAtSwitch || (nearby > 0 && kind_at(link.node, link.port).width == 1))
    return true;
  const double share = at_switch.total() < 4 ? kShareAtSwitch : kShareInFabric;
  return (nearby > 0 || at_switch.total() == 1) && in_fabric.share_above(mbps) >= share;
}

}  // namespace

LinkKind kind_at(const Node& node, PortNum port) {
  const PortInfo& info = node.port(port).info;
  if (node.port(port).is_fdr10) return LinkKind::of(node.port(port));
  return LinkKind::from_masks(info.get(PortInfo::kLinkWidthActive),
                              info.get(PortInfo::kLinkSpeedActive),
                              extended_speeds(node, info.get(PortInfo::kLinkSpeedExtActive)),
                              extended_speeds2(node, info.get(PortInfo::kLinkSpeedExt2Active)));
}

std::vector<SlowLink> find_slow_links(const Topology& topology) {
  std::map<ModelPair, RateCounts> in_fabric;
  for_each_link(topology, [&](const LinkView& link) { in_fabric[models_of(link)].add(link); });
  std::vector<std::map<ModelPair, RateCounts>> at_switch(topology.switches.size());
  for_each_link(topology, [&](const LinkView& link) {
    if (!in_fabric[models_of(link)].is_mixed()) return;
    for (const NodeRef end : {link.ref, link.peer_ref}) {
      if (end.is_switch()) at_switch[end.index][models_of(link)].add(link);
    }
  });

  std::vector<SlowLink> slow;
  for_each_link(topology, [&](const LinkView& link) {
    const LinkKind kind = kind_at(link.node, link.port);
    const std::uint32_t mbps = mbps_at(link.node, link.port);
    const auto report = [&](std::string_view who, LinkKind better) {
      slow.push_back({link.cable(), mbps,
                      fmt::format("runs at {}, but {} {}", kind.name(), who, better.name())});
    };
    const LinkKind best =
        (RateMasks::allowed(link.node, link.port) & RateMasks::allowed(link.peer, link.peer_port))
            .best();
    if (falls_short(kind, best) && !may_be_by_design(link, kind, best))
      return report("both ends allow", best);
    const RateCounts& all = in_fabric[models_of(link)];
    if (!all.is_mixed() || is_limited_by_its_adapter(link, kind)) return;
    for (const NodeRef end : {link.ref, link.peer_ref}) {
      if (end.is_switch() && is_slower_than(link, at_switch[end.index][models_of(link)], all))
        return report("its peers run at", all.commonest_above(mbps));
    }
  });
  return slow;
}

}  // namespace weft
