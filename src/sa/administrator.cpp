#include "weft/sa/administrator.hpp"

#include "sa/server.hpp"

namespace weft {

/// Carries what happens on the reactor's thread over to the SA's.
struct SubnetAdministrator::Parts : SubnetObserver {
  Parts(SaSurroundings surroundings, BlockWriter& writer, SaLatencyObserver on_answer)
      : loop{surroundings.loop},
        multicast{loop, surroundings.reactor, surroundings.workers, writer},
        registry{surroundings, writer, multicast, tallies},
        server{surroundings, registry, tallies, std::move(on_answer)} {
    multicast.listen([this](const McMemberRecord& group, bool created) {
      registry.reporter().report_group(McMemberRecord::kMgid.of(group),
                                       group.get(McMemberRecord::kPKey), created);
    });
  }

  void on_view(const SubnetViewPtr& view) override {
    multicast.on_view(view);
    loop.post([this, view] { server.on_view(view); });
  }

  void on_trap(const Notice& notice, Gid issuer) override {
    loop.post([this, notice, issuer] { registry.reporter().report_trap(notice, issuer); });
  }

  EventLoop& loop;
  sa::Tallies tallies;
  MulticastActor multicast;
  sa::Registry registry;
  sa::Server server;
};

SubnetAdministrator::SubnetAdministrator(SaSurroundings surroundings, BlockWriter& writer,
                                         SaLatencyObserver on_answer)
    : parts_{std::make_unique<Parts>(surroundings, writer, std::move(on_answer))} {}

SubnetAdministrator::~SubnetAdministrator() = default;

SubnetObserver& SubnetAdministrator::observer() { return *parts_; }

const MulticastActor& SubnetAdministrator::multicast() const { return parts_->multicast; }

SaCounters SubnetAdministrator::counters() const {
  const sa::Tallies& tallies = parts_->tallies;
  return {
      .requests = tallies.requests.value(),
      .answers = tallies.answers.value(),
      .refusals = tallies.refusals.value(),
      .repeats = tallies.repeats.value(),
      .shed = tallies.shed.value(),
      .ignored = tallies.ignored.value(),
      .reports = tallies.reports.value(),
      .waiting = tallies.waiting.value(),
      .services = tallies.services.value(),
      .subscriptions = tallies.subscriptions.value(),
  };
}

}  // namespace weft
