// Where the actors are created and joined.
#include "weft/actors/subnet_manager.hpp"

#include "actors/explorer.hpp"
#include "actors/subnet_actor.hpp"
#include "actors/trap_desk.hpp"

namespace weft {

struct SubnetManager::Parts final : BlockWriter {
  Parts(const Surroundings& surroundings, std::shared_ptr<const Options> options)
      : port{surroundings.smp_port},
        fabric{surroundings.loop, port, std::move(options), [this] { subnet.advance_soon(); }},
        election{surroundings.loop,
                 port,
                 fabric.context,
                 fabric.discovery,
                 {.rediscover = [this] { subnet.rediscover(); },
                  .on_change = [this] { subnet.advance_soon(); }}},
        patrol{surroundings.loop, fabric.context},
        traps{surroundings.loop,
              port,
              fabric.context,
              {.on_reading = [this] { subnet.on_trap(); },
               .sweep_lightly = [this] { patrol.sweep_lightly(); },
               .forward = std::bind_front(&Parts::forward_trap, this)}},
        subnet{surroundings, fabric.context, {fabric.discovery, election, patrol}} {
    fabric.pipeline.on_request(std::bind_front(&Parts::on_request, this));
  }

  void on_request(const Mad& request, const MadAddress& from) {
    const Method method = request.get(Mad::kMethod);
    if (method == Method::kTrap) return traps.receive(request, from);
    if (method != Method::kGet && method != Method::kSet) return;
    if (request.get(Mad::kAttribute) == AttributeId::kSmInfo) return election.answer(request, from);
    port.send(smp_response(request, mad_status::kBadAttribute).bytes, from, {});
  }

  void forward_trap(const Notice& notice, Gid issuer) const {
    for (SubnetObserver* observer : subnet.observers()) observer->on_trap(notice, issuer);
  }

  void want_block(NodeRef node, AttributeId attribute, std::uint32_t modifier,
                  const SmpData& data) override {
    DeviceActor* device = fabric.inventory.find_even_if_absent(node);
    if (device != nullptr && fabric.context.may_write) {
      device->want_block(attribute, modifier, data);
    }
  }

  bool holds_blocks(NodeRef node, AttributeId attribute) override {
    const DeviceActor* device = fabric.inventory.find_even_if_absent(node);
    return device != nullptr && device->holds_blocks(attribute);
  }

  void want_multicast_top(Lid top) override {
    if (!fabric.context.may_write || std::exchange(fabric.context.multicast_top, top) == top)
      return;
    fabric.inventory.for_each_switch(
        [](SwitchActor& each) { each.queue(Purpose::kBlocks, Chore::kWriteSwitchInfo); });
    // One view for all the switches, so that the SA shows the new top.
    subnet.when_blocks_settle([this] { fabric.inventory.note_news(); });
  }

  void when_blocks_settle(Task task) override { subnet.when_blocks_settle(std::move(task)); }

  void read_pkey_blocks(NodeRef node, std::span<const std::uint32_t> modifiers,
                        const BlockReader& reader) override {
    if (SwitchActor* device = fabric.inventory.find_switch(node))
      device->show_pkeys(modifiers, reader);
  }

  MadPort& port;
  Explorer fabric;
  ElectionActor election;
  Patrol patrol;
  TrapDesk traps;
  SubnetActor subnet;
};

SubnetManager::SubnetManager(Surroundings surroundings, std::shared_ptr<const Options> options)
    : parts_{std::make_unique<Parts>(surroundings, std::move(options))} {}

SubnetManager::~SubnetManager() = default;

void SubnetManager::observe(SubnetObserver& observer) { parts_->subnet.observe(observer); }

void SubnetManager::start() { parts_->election.stand_down(); }

void SubnetManager::resweep() { parts_->subnet.resweep(); }

void SubnetManager::reconfigure(std::shared_ptr<const Options> options) {
  Explorer& fabric = parts_->fabric;
  const auto before = std::exchange(fabric.context.options, std::move(options));
  const Options& now = *fabric.context.options;
  fabric.pipeline.set_limits(pipeline_limits(now.smp));
  const bool lanes_changed = now.ports.max_op_vls != before->ports.max_op_vls;
  if (lanes_changed) {
    fabric.inventory.for_each_device([](DeviceActor& device) { device.edit_node(); });
  }
  if (lanes_changed || now.routing != before->routing) parts_->subnet.on_routing_options_changed();
  if (now.sweep.interval != before->sweep.interval) parts_->patrol.start();
  if (now.election.sm_inactive != before->election.sm_inactive) parts_->election.stand_down();
  fabric.inventory.note_news();
  resweep();
}

Result<> SubnetManager::set_drained(const DrainTarget& target, bool drained) {
  if (!parts_->fabric.context.may_write) return fail("this subnet manager is not the master");
  Result<> outcome = parts_->fabric.link_policy.set_drained(target, drained);
  if (outcome) parts_->subnet.on_request();
  return outcome;
}

std::vector<DrainTarget> SubnetManager::drained() const {
  return parts_->fabric.link_policy.drained();
}

const Published<SubnetView>& SubnetManager::view() const { return parts_->subnet.view(); }

std::optional<unsigned> SubnetManager::hops_between(SwitchIndex from, SwitchIndex to) const {
  const SwitchActor* actor = parts_->fabric.inventory.find_switch(NodeRef::to_switch(from));
  const auto table = actor != nullptr ? actor->hop_table().read() : nullptr;
  if (!table || to >= table->hops.size() || table->hops[to] == HopMatrix::kUnreachable) return {};
  return table->hops[to];
}

BlockWriter& SubnetManager::block_writer() { return *parts_; }

SmState SubnetManager::state() const { return parts_->election.state(); }

bool SubnetManager::is_idle() const { return parts_->subnet.is_idle(); }

SubnetCounters SubnetManager::counters() const {
  const SmpCounts& counts = parts_->fabric.pipeline.counts();
  return {counts.gets,       counts.sets,     counts.retries,
          counts.unanswered, counts.lft_sets, parts_->traps.count()};
}

std::vector<std::string> SubnetManager::problems() const { return parts_->fabric.problems.list(); }

}  // namespace weft
