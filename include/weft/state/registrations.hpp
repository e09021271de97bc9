#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>

#include "weft/base/time.hpp"
#include "weft/routing/backbone_map.hpp"
#include "weft/wire/inform_info.hpp"
#include "weft/wire/mc_member_record.hpp"
#include "weft/wire/service_record.hpp"

namespace weft {

/// Milliseconds on the clock of the manager that wrote a state.
using StoredTime = std::uint64_t;

inline StoredTime stored_time(TimePoint time) {
  const auto since = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  return static_cast<StoredTime>(std::max<std::int64_t>(since.count(), 0));
}

/// One moment on the writer's clock and on the reader's.
struct ClockPair {
  StoredTime theirs = 0;
  TimePoint ours;

  TimePoint translate(StoredTime time) const {
    constexpr StoredTime kLongestLease = StoredTime{1000} << 32;
    const std::chrono::milliseconds apart{
        std::min(std::max(time, theirs) - std::min(time, theirs), kLongestLease)};
    return time > theirs ? ours + apart : ours - apart;
  }
};

/// A part of the state that is stored entry by entry. Copies share it, so an unchanged one is
/// known by its pointer. Never null.
template <class Key, class Value>
struct Book : std::shared_ptr<const std::map<Key, Value>> {
  using Map = std::map<Key, Value>;
  using Pointer = std::shared_ptr<const Map>;

  Book() : Book{Map{}} {}
  Book(Map map) : Pointer{std::make_shared<Map>(std::move(map))} {}
  Book(Pointer map) : Pointer{std::move(map)} {}
};

// Flags are bytes, since any byte may arrive in their place.

struct StoredGroup {
  McMemberRecord record;
  std::uint8_t is_predefined = 0;
  /// The port that had the group made for a peer, if any.
  Guid stranger;

  bool operator==(const StoredGroup&) const = default;
};

struct StoredMember {
  Guid port;
  std::uint8_t join_state = 0;
  std::uint8_t by_proxy = 0;

  bool operator==(const StoredMember&) const = default;
};

struct ServiceName {
  std::uint64_t id = 0;
  Gid gid;
  PKey pkey;

  auto operator<=>(const ServiceName&) const = default;
};

struct StoredService {
  /// Without its ServiceKey.
  ServiceRecord record;
  std::uint8_t has_key = 0;
  Guid registrant;
  StoredTime expiry = 0;

  bool operator==(const StoredService&) const = default;
};

struct StoredSubscription {
  InformInfo info;
  std::uint8_t trust = 0;
  // Where its Reports go.
  Lid lid;
  std::uint32_t queue_pair = 0;
  std::uint8_t service_level = 0;
  std::uint16_t pkey_index = 0;
  std::uint8_t is_global = 0;
  Gid gid;
  std::uint32_t flow_label = 0;
  std::uint8_t hop_limit = 0;
  std::uint8_t traffic_class = 0;

  bool operator==(const StoredSubscription&) const = default;
};

/// A port GUID, and a number among that port's subscriptions or GUIDs.
using PortEntry = std::pair<Guid, std::uint16_t>;

/// All that hosts have told the SA, and where their groups' trees run.
struct Registrations {
  Book<Gid, StoredGroup> groups;
  /// By MGID and the GUID that joined, which may be an alias.
  Book<std::pair<Gid, Guid>, StoredMember> members;
  Book<ServiceName, StoredService> services;
  /// Secret.
  Book<ServiceName, std::array<std::uint8_t, 16>> service_keys;
  Book<PortEntry, StoredSubscription> subscriptions;
  Book<PortEntry, Guid> aliases;
  Book<BackboneKey, BackbonePlace> backbones;
};

}  // namespace weft
