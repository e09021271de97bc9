#include "weft/sa/administrator.hpp"

#include "sa/server/server.hpp"
#include "sa/service_state.hpp"

namespace weft {

/// Carries messages between the reactor's thread and the SA's.
struct SubnetAdministrator::Parts : SubnetObserver, RegistrationHolder {
  Parts(SaEnvironment environment, BlockWriter& writer, SaLatencyObserver on_answer)
      : loop{environment.loop},
        reactor{environment.reactor},
        writer{writer},
        multicast{loop, environment.reactor, environment.workers, writer},
        registry{environment, writer, std::bind_front(&Parts::write_aliases, this), multicast,
                 tallies},
        server{environment, registry, tallies, std::move(on_answer)} {
    multicast.listen([this](const McMemberRecord& group, bool created) {
      registry.reporter().report_group(McMemberRecord::kMgid.of(group),
                                       group.get(McMemberRecord::kPKey), created);
    });
  }

  void on_view(const SubnetViewPtr& view) override {
    state = sa::service_state(*view);
    multicast.on_view(view);
    loop.post([this, view] { server.on_view(view); });
  }

  void on_view_outdated() override {
    loop.post([this] { server.expect_view(); });
  }

  void on_trap(const Notice& notice, Gid issuer) override {
    loop.post([this, notice, issuer] { registry.reporter().report_trap(notice, issuer); });
  }

  void capture(Occasion occasion, std::function<void(Capture)> done) override {
    loop.post([this, occasion, done = std::move(done)] {
      reactor.post([done, capture = registry.capture(occasion)] { done(capture); });
    });
  }

  void restore(SavedRegistrations saved) override {
    saved.on_loss = [this, task = std::move(saved.on_loss)] { reactor.post(task); };
    loop.post([this, saved = std::move(saved)] { registry.restore(saved); });
  }

  void answer_paths_from(SubnetViewPtr view) override {
    loop.post([this, view = std::move(view)] { server.answer_paths_from(view); });
  }

  /// On the SA's loop. A block that a pause overtakes is written with all the others after it.
  void write_aliases(NodeRef port, const GuidInfoRecord& block) {
    reactor.post([this, port, block] {
      if (state != sa::ServiceState::kServing) return;
      SmpData data;
      std::copy_n(GuidInfoRecord::kTable.of(block).begin(), data.size(), data.begin());
      writer.want_block(port, AttributeId::kGuidInfo, block.get(GuidInfoRecord::kBlock), data);
    });
  }

  EventLoop& loop;
  EventLoop& reactor;
  BlockWriter& writer;
  /// As the reactor knows it.
  sa::ServiceState state = sa::ServiceState::kOff;
  sa::Tallies tallies;
  MulticastActor multicast;
  sa::Registry registry;
  sa::Server server;
};

SubnetAdministrator::SubnetAdministrator(SaEnvironment environment, BlockWriter& writer,
                                         SaLatencyObserver on_answer)
    : parts_{std::make_unique<Parts>(environment, writer, std::move(on_answer))} {}

SubnetAdministrator::SubnetAdministrator(SaEnvironment environment, SubnetManager& manager,
                                         SaLatencyObserver on_answer)
    : SubnetAdministrator{environment, manager.block_writer(), std::move(on_answer)} {
  manager.observe(*parts_);
  parts_->registry.mark_changes_in(manager.keep_registrations_of(*parts_));
}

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
