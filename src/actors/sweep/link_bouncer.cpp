#include "actors/sweep/link_bouncer.hpp"

#include <spdlog/spdlog.h>

#include "actors/discovery/directed_routes.hpp"
#include "weft/routing/lane_demand.hpp"

namespace weft {
namespace {

constexpr std::size_t kLinksPerBounce = 4;
/// How far down the queue to look for links that share no device.
constexpr std::size_t kLinksConsidered = 256;
constexpr std::chrono::milliseconds kBouncePollPeriod{100};
constexpr std::chrono::seconds kLongestBounce{30};

bool is_routed_over(const Inventory& inventory, const DeviceActor& device, PortNum port) {
  const Port& near = device.node().port(port);
  const SwitchActor* one = inventory.find_switch(device.ref());
  const SwitchActor* other = inventory.find_switch(near.peer);
  return one != nullptr && other != nullptr &&
         (one->lft().uses(port) || other->lft().uses(near.peer_port));
}

}  // namespace

struct LinkBouncer::Review {
  std::vector<PortRef> to_bounce;
  std::size_t waiting = 0;
  /// Set if the engine was tried with the lanes that bounces would give.
  std::optional<unsigned> engine_lanes;
  bool engine_lacks_lanes = false;
};

LinkBouncer::LinkBouncer(const Environment& environment, FabricReader& fabric,
                         RoutePlanner& planner, Task wake)
    : workers_{environment.workers},
      fabric_{fabric},
      planner_{planner},
      wake_{std::move(wake)},
      term_{fabric.context.mastership.term()},
      timer_{environment.loop.make_timer(term_.guard([this] { check_batch(); }))} {}

void LinkBouncer::stop() {
  for (const PortRef& link : std::exchange(batch_, {})) release(link);
  for (const NodeRef ref : std::exchange(told_, {})) {
    fabric_.inventory.find_even_if_absent(ref)->port_writer().cancel_bounces();
  }
}

void LinkBouncer::on_sweep_end(TopologyPtr topology, RoutesPtr routes) {
  if (batch_.empty()) {
    topology_ = std::move(topology);
    routes_ = std::move(routes);
    if (!is_reviewing_) review();
  } else if (!fabric_.agenda.is_due()) {
    bounced_at_ ? check_batch() : bounce_batch();
  }
}

void LinkBouncer::review() {
  is_reviewing_ = true;
  const auto options = fabric_.settings.options;
  const bool is_tried = tried_options_ == options;
  workers_.compute(
      [topology = std::move(topology_), routes = std::move(routes_), options, is_tried,
       lanes = engine_lanes_, stop = term_.token()] {
        Review review;
        if (!is_tried) {
          review.engine_lanes = lanes_for_engine(*routes, *options, {.stop = stop});
          review.engine_lacks_lanes = *review.engine_lanes > routes->lane_range().end();
        }
        for_each_link_change(*topology, *options, review.engine_lanes.value_or(lanes),
                             [&](NodeRef node, PortNum port, const LinkChange& change) {
                               if (change.kind == LinkChange::Kind::kWaits)
                                 return void(++review.waiting);
                               review.to_bounce.emplace_back(node, port);
                             });
        return review;
      },
      term_.guard([this, options](const Review& outcome) {
        is_reviewing_ = false;
        if (std::exchange(tried_options_, options) != options) given_up_.clear();
        take_review(outcome);
        if (topology_ && batch_.empty()) review();
        wake_();
      }));
}

void LinkBouncer::take_review(const Review& review) {
  engine_lanes_ = review.engine_lanes.value_or(engine_lanes_);
  owes_fresh_pass_ |= review.engine_lacks_lanes;
  if (std::exchange(waiting_, review.waiting) < review.waiting) {
    spdlog::info("{} Active links keep their lanes, MTU or rate until they next come up", waiting_);
  }
  std::erase_if(given_up_,
                [&](PortRef link) { return !std::ranges::binary_search(review.to_bounce, link); });
  for (const PortRef& link : review.to_bounce) {
    if (!given_up_.contains(link)) queue_.push_back(link);
  }
  if (!queue_.empty()) {
    spdlog::warn("{} links cannot keep their settings, and are bounced {} at a time", queue_.size(),
                 kLinksPerBounce);
  }
  start_batch();
}

LinkChange LinkBouncer::change_at(const DeviceActor& device, PortNum port) const {
  const DeviceActor* peer = device.peer(port);
  if (peer == nullptr) return {};
  return link_change({device.node(), device.node().port(port)},
                     {peer->node(), *device.far_end(port)}, fabric_.context.options(),
                     engine_lanes_);
}

bool LinkBouncer::needs_bounce(PortRef link) const {
  const DeviceActor* device = fabric_.inventory.find(link);
  return device != nullptr &&
         change_at(*device, link.second).kind == LinkChange::Kind::kNeedsBounce;
}

void LinkBouncer::start_batch() {
  bounced_at_.reset();
  std::set<NodeRef> ends;
  for (std::size_t at = 0;
       at < std::min(queue_.size(), kLinksConsidered) && batch_.size() < kLinksPerBounce;) {
    const PortRef link = queue_[at];
    const bool is_due = needs_bounce(link);
    const NodeRef peer =
        is_due ? fabric_.inventory.find(link)->node().port(link.second).peer : NodeRef{};
    if (peer.is_switch() && (ends.contains(peer) || ends.contains(link.first))) {
      ++at;
      continue;
    }
    queue_.erase(queue_.begin() + static_cast<std::ptrdiff_t>(at));
    if (!is_due) continue;
    if (peer.is_switch()) ends.insert({link.first, peer});
    batch_.push_back(link);
    fabric_.link_policy.set_cleared_for_bounce(link, true);
  }
  const bool is_fresh_pass_due = batch_.empty() && std::exchange(owes_fresh_pass_, false);
  if (is_fresh_pass_due) planner_.start_afresh();
  if (is_fresh_pass_due || !batch_.empty()) fabric_.agenda.note(Change::kGrowth);
}

void LinkBouncer::bounce_batch() {
  const Inventory& inventory = fabric_.inventory;
  // A link that is out of reach has had no turn, and a later review will find it again.
  std::erase_if(batch_, [this](PortRef link) {
    const bool is_due = needs_bounce(link);
    if (!is_due) release(link);
    return !is_due;
  });
  if (batch_.empty()) return start_batch();
  const auto is_free = [&](PortRef link) {
    return !is_routed_over(inventory, *inventory.find(link), link.second);
  };
  // Together they may be the only way to some port, so those still in use get a turn alone.
  const auto used = std::stable_partition(batch_.begin(), batch_.end(), is_free);
  const bool none_is_free = used == batch_.begin();
  const bool was_alone = batch_.size() == 1;
  for (const auto kept = used - batch_.begin() + (none_is_free ? 1 : 0); std::ssize(batch_) > kept;
       batch_.pop_back()) {
    release(batch_.back());
    queue_.push_front(batch_.back());
  }
  if (none_is_free && !was_alone) return fabric_.agenda.note(Change::kGrowth);
  for (const auto& [ref, port] : batch_) {
    DeviceActor* device = inventory.find(PortRef{ref, port});
    const LinkChange change = change_at(*device, port);
    DeviceActor& peer = *inventory.peer(*device, port);
    const PortNum peer_port = device->node().port(port).peer_port;
    const bool is_cleared = peer.ref().is_switch() && !none_is_free;
    spdlog::warn("Bouncing the link from port {} of {} to port {} of {}, since {}{}", port,
                 device->label(), peer_port, peer.label(), change.reason,
                 is_cleared ? "" : "; its traffic has no other way");
    // The answer must not have to cross the link.
    const bool is_behind = is_reached_through(*device, peer, peer_port);
    DeviceActor& nearer = is_behind ? peer : *device;
    nearer.port_writer().bounce(is_behind ? peer_port : port, change.retrains);
    told_.push_back(nearer.ref());
  }
  bounced_at_ = fabric_.context.loop.now();
  timer_->fire_after(kBouncePollPeriod);
}

void LinkBouncer::check_batch() {
  const bool is_overdue = fabric_.context.loop.now() > *bounced_at_ + kLongestBounce;
  const bool is_quiet = !fabric_.agenda.running() && !fabric_.agenda.is_due();
  const bool has_bounced = std::ranges::none_of(told_, [this](NodeRef ref) {
    return fabric_.inventory.find_even_if_absent(ref)->port_writer().is_bouncing();
  });
  bool is_back = is_quiet && has_bounced;
  for (const PortRef& link : batch_) {
    DeviceActor* device = fabric_.inventory.find(link);
    const bool is_active = device != nullptr && device->node().port(link.second).peer &&
                           device->node().port(link.second).info.state() == PortState::kActive;
    is_back = is_back && is_active && !device->is_reading();
    // A change that a Set caused need not raise a trap.
    if (device != nullptr && !is_active && is_quiet) device->read_port(link.second);
  }
  if (!is_back && !is_overdue) return timer_->fire_after(kBouncePollPeriod);
  timer_->cancel();
  // A batch whose Sets did not get through has had no turn.
  if (has_bounced) given_up_.insert(batch_.begin(), batch_.end());
  stop();
  if (has_bounced && !is_back && !queue_.empty()) {
    spdlog::error("A bounced link is not back after {} s, so {} others are left as they are",
                  kLongestBounce.count(), queue_.size());
    given_up_.insert(queue_.begin(), queue_.end());
    queue_.clear();
  }
  start_batch();
  fabric_.agenda.note(Change::kMinor);
}

void LinkBouncer::release(PortRef link) { fabric_.link_policy.set_cleared_for_bounce(link, false); }

}  // namespace weft
