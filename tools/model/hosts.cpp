#include "model/hosts.hpp"

#include <algorithm>

#include "model/health.hpp"
#include "weft/wire/mc_member_record.hpp"
#include "weft/wire/mgid.hpp"

namespace weft::model {
namespace {

constexpr std::chrono::milliseconds kJoinTimeout{3000};
constexpr std::chrono::seconds kJoinBackoff{2};
constexpr unsigned kLeaveAttempts = 4;
constexpr ComponentMask kBroadcastJoinMask = 0x10083;
constexpr ComponentMask kCreatingJoinMask = 0x173F7;
constexpr ComponentMask kLeaveMask = 0x10003;

/// IPoIB's defaults: Q_Key 0x0B1B, 2,048 bytes and 10 Gb/s.
Mad membership_request(const DevicePort& port, Gid mgid, bool joins, std::uint8_t service_level,
                       std::uint32_t transaction) {
  McMemberRecord record;
  McMemberRecord::kMgid.put(record, mgid);
  McMemberRecord::kPortGid.put(record, {port.info.get(PortInfo::kGidPrefix), port.guid});
  McMemberRecord::kMtu.put(record, 4);
  McMemberRecord::kRate.put(record, 3);
  record.set(McMemberRecord::kQKey, 0x0B1B)
      .set(McMemberRecord::kPKey, PKey{mgid.prefix >> 16})
      .set(McMemberRecord::kServiceLevel, service_level)
      .set(McMemberRecord::kJoinState, join_state::kFull);
  const ComponentMask join_mask = mgid == kBroadcastMgid ? kBroadcastJoinMask : kCreatingJoinMask;
  SaHeader header;
  header.set(SaHeader::kBaseVersion, 1)
      .set(SaHeader::kClass, MadClass::kSubnetAdministration)
      .set(SaHeader::kClassVersion, SaHeader::kVersion)
      .set(SaHeader::kMethod, joins ? Method::kSet : Method::kDelete)
      .set(SaHeader::kTransactionIdLow, transaction)
      .set(SaHeader::kAttribute, SaAttribute::kMcMemberRecord)
      .set(SaHeader::kComponentMask, joins ? join_mask : kLeaveMask);
  Mad mad = Mad::from(header.bytes);
  std::ranges::copy(record.bytes, mad.bytes.begin() + SaHeader::kSize);
  return mad;
}

}  // namespace

class Hosts::Client {
 public:
  struct Membership {
    bool wanted = false;
    std::optional<Lid> mlid;
    unsigned leaves_left = 0;
    /// The request in flight, or zero.
    std::uint32_t transaction = 0;
    bool is_joining = false;
    TimePoint not_before;

    bool is_settled() const {
      return transaction == 0 && (wanted ? mlid.has_value() : leaves_left == 0);
    }
  };

  Client(Fabric& fabric, PortId end, Counters& counters)
      : fabric_{fabric},
        end_{end},
        counters_{counters},
        descriptor_{fabric, end,
                    [this](unsigned /*agent*/, const Arrival& arrival) { take(arrival); }},
        agent_{*descriptor_.register_agent({MadClass::kSubnetAdministration, SaHeader::kVersion})} {
    fabric.port(end).on_event = [this] {
      for (auto& [mgid, membership] : memberships) membership = {.wanted = membership.wanted};
      act_after(Duration::zero());
    };
  }

  ~Client() {
    fabric_.port(end_).on_event = nullptr;
    fabric_.clock().cancel(timer_);
  }

  void want(Gid mgid, bool wanted) {
    Membership& membership = memberships[mgid];
    if (membership.wanted == wanted) return;
    membership.wanted = wanted;
    membership.mlid.reset();
    membership.leaves_left = wanted ? 0 : kLeaveAttempts;
    act();
  }

  std::map<Gid, Membership> memberships;

 private:
  void act_after(Duration delay) {
    fabric_.clock().cancel(timer_);
    timer_ = fabric_.clock().after(delay, [this] { act(); });
  }

  void act() {
    const DevicePort& port = fabric_.port(end_);
    const auto key = std::ranges::find_if(
        port.pkeys, [](PKey held) { return pkeys_admit(held, kDefaultPKeyFull); });
    const MadAddress sa{.lid = port.info.get(PortInfo::kMasterSmLid),
                        .queue_pair = 1,
                        .service_level = port.info.get(PortInfo::kMasterSmSl),
                        .pkey_index = static_cast<std::uint16_t>(key - port.pkeys.begin())};
    std::erase_if(memberships, [](const auto& entry) {
      return !entry.second.wanted && entry.second.is_settled();
    });
    if (!port.is_active()) return;
    for (auto& [mgid, membership] : memberships) {
      if (membership.transaction != 0 || membership.is_settled()) continue;
      if (membership.wanted && mgid != kBroadcastMgid && !memberships[kBroadcastMgid].mlid)
        continue;
      if (membership.not_before > fabric_.now()) {
        act_after(membership.not_before - fabric_.now());
        continue;
      }
      membership.transaction = ++transactions_;
      membership.is_joining = membership.wanted;
      const Mad request =
          membership_request(port, mgid, membership.wanted, service_level_, transactions_);
      descriptor_.send(agent_, request.bytes, sa, {kJoinTimeout});
    }
  }

  void take(const Arrival& arrival) {
    const auto header = SaHeader::from(arrival.bytes);
    for (auto& [mgid, membership] : memberships) {
      if (membership.transaction != header.get(SaHeader::kTransactionIdLow)) continue;
      membership.transaction = 0;
      if (!membership.is_joining) {
        if (membership.leaves_left > 0)
          membership.leaves_left = arrival.timed_out ? membership.leaves_left - 1 : 0;
      } else if (!arrival.timed_out && header.get(SaHeader::kStatus) != 0) {
        ++counters_.refused;
        membership.not_before = fabric_.now() + kJoinBackoff;
      } else if (!arrival.timed_out) {
        ++counters_.accepted;
        counters_.last_answer = fabric_.now();
        const auto record = McMemberRecord::from(arrival.bytes.subspan(SaHeader::kSize));
        if (membership.wanted) membership.mlid = record.get(McMemberRecord::kMlid);
        if (mgid == kBroadcastMgid) service_level_ = record.get(McMemberRecord::kServiceLevel);
      }
    }
    act();
  }

  Fabric& fabric_;
  PortId end_;
  Counters& counters_;
  Descriptor descriptor_;
  unsigned agent_;
  std::uint32_t transactions_ = 0;
  std::uint8_t service_level_ = 0;
  Clock::Ticket timer_;
};

Hosts::Hosts(Fabric& fabric) : fabric_{fabric} {}
Hosts::~Hosts() = default;

void Hosts::join(PortId host, Gid mgid) {
  auto& client = clients_[host];
  if (!client) client = std::make_unique<Client>(fabric_, host, counters);
  client->want(kBroadcastMgid, true);
  client->want(mgid, true);
}

void Hosts::leave(PortId host, Gid mgid) {
  if (const auto client = clients_.find(host); client != clients_.end())
    client->second->want(mgid, false);
}

std::optional<Lid> Hosts::mlid_of(PortId host, Gid mgid) const {
  const auto client = clients_.find(host);
  if (client == clients_.end()) return std::nullopt;
  const auto membership = client->second->memberships.find(mgid);
  return membership != client->second->memberships.end() ? membership->second.mlid : std::nullopt;
}

std::map<Gid, std::vector<PortId>> Hosts::wishes() const {
  std::map<Gid, std::vector<PortId>> groups;
  for (const auto& [host, client] : clients_) {
    for (const auto& [mgid, membership] : client->memberships) {
      if (membership.wanted) groups[mgid].push_back(host);
    }
  }
  return groups;
}

std::optional<std::string> Hosts::undelivered(std::vector<PortId> side) const {
  std::ranges::sort(side);
  for (auto [gid, members] : wishes()) {
    std::erase_if(members, [&](PortId host) { return !std::ranges::binary_search(side, host); });
    const std::string group = "group " + mgid::to_string(gid);
    for (const PortId sender : members) {
      const auto mlid = mlid_of(sender, gid);
      if (!mlid) return fmt::format("{} has not been let into {}", fabric_.label(sender), group);
      // Tracing from every member would cost the square of the group's size.
      if (sender != members.front() && sender != members.back()) continue;
      const Result<std::vector<PortId>> receivers = multicast_receivers(fabric_, sender, *mlid);
      if (!receivers) return receivers.error().message;
      for (const PortId member : members) {
        const auto [first, end] = std::equal_range(receivers->begin(), receivers->end(), member);
        if (member == sender || (end - first == 1 && mlid_of(member, gid) == mlid)) continue;
        return fmt::format("{} gets {} copies of what {} sends to {} (MLID {:#x})",
                           fabric_.label(member), end - first, fabric_.label(sender), group,
                           mlid->value());
      }
    }
  }
  return std::nullopt;
}

std::size_t Hosts::waiting() const {
  std::size_t count = 0;
  for (const auto& [host, client] : clients_) {
    for (const auto& [mgid, membership] : client->memberships)
      count += membership.is_settled() ? 0 : 1;
  }
  return count;
}

}  // namespace weft::model
