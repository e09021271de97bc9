#include "actors/failover/master_watch.hpp"

#include <spdlog/spdlog.h>

namespace weft {
namespace {

constexpr std::chrono::milliseconds kMirrorPollPeriod{40};
constexpr std::chrono::milliseconds kMirrorAnswerTime{10};
// For a master that has no mirror, or has not answered for a while.
constexpr std::chrono::milliseconds kSlowWatchPeriod{200};
constexpr std::chrono::seconds kQuickWatchSpan{1};
// A master looks at its own link every 250 ms, and must have stood down if that returns.
constexpr std::chrono::milliseconds kLongestLinkBounce{400};

void ask_for_port(DeviceActor& device, PortNum port, decltype(Query::on_reply) on_reply) {
  // A standby gets no traps. An urgent SMP that is late has its way checked, and moved if need be.
  const Purpose purpose = device.ref().is_switch() ? Purpose::kReading : Purpose::kAside;
  device.queries().ask({.purpose = purpose,
                        .attribute = AttributeId::kPortInfo,
                        .modifier = port.value(),
                        .on_reply = std::move(on_reply)});
}

}  // namespace

void MasterWatch::follow_election() {
  const std::optional<Guid> master = election_.followed_master();
  if (std::exchange(master_, master) == master) return;
  client_.pause();
  link_down_since_.reset();
  const DeviceActor* device = master ? inventory_.find(*master) : nullptr;
  if (device == nullptr) return timer_->cancel();
  master_lid_ = device->node().end_port().info.get(PortInfo::kLid);
  since_ = loop_.now();
  timer_->fire_after({});
}

void MasterWatch::on_tick() {
  if (master_ != election_.followed_master()) return follow_election();
  const bool has_mirror = election_.can_mirror(*master_) && is_unicast(master_lid_);
  const Duration silence = loop_.now() - std::max(since_, client_.mirror().heard.ours);
  timer_->fire_after(has_mirror && silence < kQuickWatchSpan ? kMirrorPollPeriod
                                                             : kSlowWatchPeriod);
  if (has_mirror) {
    polled_at_ = loop_.now();
    client_.poll(master_lid_);
    return answer_timer_->fire_after(kMirrorAnswerTime);
  }
  client_.pause();
  look_at_port();
}

void MasterWatch::look_unless_answered() {
  if (client_.mirror().heard.ours < polled_at_) look_at_port();
}

void MasterWatch::look_at_port() {
  if (!master_ || master_ != election_.followed_master()) return;
  DeviceActor* master = inventory_.find(*master_);
  if (master == nullptr) return note_link_down();
  const PortNum port = master->own_port();
  ask_for_port(*master, port, std::bind_front(&MasterWatch::on_own_port, this));
  if (DeviceActor* leaf = as_switch(inventory_.peer(*master, port))) {
    if (leaf->is_reading()) read_links_to(*leaf);
    ask_for_port(*leaf, master->node().port(port).peer_port,
                 [this, guid = *master_](DeviceActor&, const SmpReply& reply) {
                   on_leaf_port(guid, reply);
                 });
  }
}

// It may be gone, and the master's link with it.
void MasterWatch::read_links_to(const DeviceActor& leaf) {
  leaf.for_each_cabled_port([this](PortNum, const Port& port) {
    if (DeviceActor* spine = inventory_.find_switch(port.peer)) spine->read_port(port.peer_port);
  });
}

void MasterWatch::on_own_port(DeviceActor& master, const SmpReply& reply) {
  if (election_.followed_master() != master.guid() || !reply.answered()) return;
  const PortInfo port = PortInfo::from(reply.data);
  master_lid_ = port.get(PortInfo::kLid);
  if (port.has(capability::kIsSm)) return client_.note_sign_of_life();
  spdlog::info("SM {} has ended", master.label());
  election_.stand_down();
}

void MasterWatch::on_leaf_port(Guid master, const SmpReply& reply) {
  if (election_.followed_master() != master || !reply.answered()) return;
  if (PortInfo::from(reply.data).state() > PortState::kDown) return link_down_since_.reset();
  note_link_down();
}

void MasterWatch::note_link_down() {
  link_down_since_ = link_down_since_.value_or(loop_.now());
  if (loop_.now() - *link_down_since_ < kLongestLinkBounce) return;
  spdlog::info("SM {} has lost its link", *master_);
  election_.stand_down();
}

}  // namespace weft
