#include "actors/monitor/trap_handler.hpp"

#include <spdlog/spdlog.h>

#include "actors/monitor/trap_text.hpp"

namespace weft {
namespace {

constexpr std::chrono::seconds kTrapPeriod{5};
constexpr std::uint64_t kTrapsHeardPerRun = 10;
constexpr std::uint64_t kTrapsOfABabblingPort = 250;
// A storm may hide real changes, so its sender is still read this often.
constexpr std::chrono::milliseconds kStormReadPeriod{20};
constexpr TrapNumber kOtherTrap{0};

bool is_port_error(TrapNumber number) {
  return number >= TrapNumber::kLinkIntegrity && number <= TrapNumber::kFlowControlWatchdog;
}

// Numbers that mean nothing here share one tally, which bounds the tallies by the LIDs.
TrapNumber stream_number(const Notice& notice) {
  const TrapNumber number = notice.get(Notice::kTrapNumber);
  const bool is_known = number == TrapNumber::kLinkStateChange || is_port_error(number) ||
                        number == TrapNumber::kLocalChange ||
                        number == TrapNumber::kSystemImageGuidChange ||
                        (number >= TrapNumber::kBadMKey && number <= TrapNumber::kBadPKeyAtSwitch);
  return notice.get(Notice::kIsGeneric) && is_known ? number : kOtherTrap;
}

}  // namespace

TrapHandler::TrapHandler(EventLoop& loop, MadPort& port, const DeviceContext& context, Hooks hooks)
    : loop_{loop},
      port_{port},
      context_{context},
      hooks_{std::move(hooks)},
      period_timer_{loop.make_timer([this] { end_quiet_runs(); })},
      release_timer_{loop.make_timer([this] { release_held(); })} {}

void TrapHandler::receive(const Mad& trap, const MadAddress& from) {
  ++count_;
  const Notice notice = Notice::from(trap.smp_data());
  DeviceActor* issuer =
      from.lid == kNoLid ? context_.inventory.local() : context_.inventory.find(from.lid);

  // The key goes only to a port that has it already.
  Mad repress = trap;
  repress.set(Mad::kMethod, Method::kTrapRepress)
      .set(Mad::kMKey, issuer != nullptr ? issuer->sender().m_key() : SecretKey{});
  MadAddress sender = from;
  if (issuer != nullptr && from.lid == kNoLid) {
    sender.lid = issuer->node().end_port().info.get(PortInfo::kLid);
  }
  port_.send(repress.bytes, sender, {});
  if (!context_.mastership.is_master() || trap.get(Mad::kAttribute) != AttributeId::kNotice) return;

  const TrapNumber number = stream_number(notice);
  const PortNum port = notice.get(Notice::kSubjectPort);
  const bool names_port = issuer != nullptr && is_port_error(number) && issuer->has_port(port);
  Tally& tally = tallies_[{issuer != nullptr ? issuer->node().lid : kNoLid, number,
                           names_port ? port : kManagementPort}];
  if (!period_timer_->is_set()) period_timer_->fire_after(kTrapPeriod);
  ++tally.count;
  tally.last_heard = loop_.now();
  const std::uint64_t transaction = trap.get(Mad::kTransactionId);
  const bool is_repeat =
      std::exchange(tally.last_transaction, transaction) == transaction && transaction != 0;
  if (issuer == nullptr) {
    if (number == TrapNumber::kLinkStateChange &&
        (tally.count == 1 || tally.last_heard >= tally.last_acted_on + kTrapPeriod)) {
      tally.last_acted_on = tally.last_heard;
      hooks_.sweep_lightly();
    }
  } else if (number == TrapNumber::kLinkStateChange && tally.count > 1 &&
             context_.agenda.is_cold() && context_.agenda.running()) {
    // Each look puts the switch's inactive links in doubt, so a flapping cable would keep them all
    // down. A bring-up ends by asking every switch what has changed.
  } else if (is_repeat && !is_port_error(number)) {
    hold(notice, tally);  // a read sent at once may be what crowds the TrapRepress out
  } else if (tally.count > kTrapsHeardPerRun) {
    on_storm_trap(*issuer, notice, tally);
  } else {
    act(*issuer, notice);
    spdlog::info("Received Generic Notice num:{} from {}: {}",
                 static_cast<unsigned>(notice.get(Notice::kTrapNumber)), issuer->label(),
                 describe_trap(notice, *issuer));
    hooks_.forward(notice, {context_.options().ports.subnet_prefix, issuer->guid()});
  }
}

void TrapHandler::act(DeviceActor& issuer, const Notice& notice) {
  if (!context_.options().sweep.sweep_on_trap) return;
  switch (stream_number(notice)) {
    case TrapNumber::kLinkStateChange:
      if (!issuer.ref().is_switch()) return;
      as_switch(&issuer)->check_for_changes(Purpose::kReading);
      return hooks_.on_reading();
    case TrapNumber::kLocalChange:
      if ((notice.get(Notice::kChangeFlags) & Notice::kDescriptionChanged) != 0) {
        issuer.node_reader().read_description(Purpose::kAside);
      }
      return issuer.read_port(issuer.own_port(), Purpose::kAside);
    case TrapNumber::kSystemImageGuidChange:
      return issuer.node_reader().confirm_links();
    case TrapNumber::kBadMKey:  // any SMP with the right key stops the lease that this started
      return issuer.read_port(issuer.own_port(), Purpose::kAside);
    default:
      return;
  }
}

void TrapHandler::on_storm_trap(DeviceActor& issuer, const Notice& notice, Tally& tally) {
  const TrapNumber number = stream_number(notice);
  if (tally.count == kTrapsHeardPerRun + 1) {
    spdlog::warn("{} is repeating trap {} ({}); further ones are only counted", issuer.label(),
                 static_cast<unsigned>(notice.get(Notice::kTrapNumber)),
                 describe_trap(notice, issuer));
  }
  if (!is_port_error(number)) {
    if (!tally.held && tally.last_heard >= tally.last_acted_on + kStormReadPeriod) {
      tally.last_acted_on = tally.last_heard;
      return act(issuer, notice);
    }
    return hold(notice, tally);
  }
  if (tally.count % kTrapsOfABabblingPort == 0 && context_.options().ports.babbling_port_policy) {
    disable_link(issuer,
                 issuer.ref().is_switch() ? notice.get(Notice::kSubjectPort) : issuer.own_port());
  }
}

// A host could enable its own port again, and could not be reached to undo this, so it is the
// switch's port that is disabled.
void TrapHandler::disable_link(DeviceActor& babbler, PortNum port) {
  if (port == kManagementPort || !babbler.has_port(port)) return;
  const Port& own = babbler.node().port(port);
  DeviceActor* far = context_.inventory.find(own.peer);
  const bool is_switch = babbler.ref().is_switch();
  DeviceActor* at = is_switch ? &babbler : as_switch(far);
  const DeviceActor* other = is_switch ? far : &babbler;
  // The manager does not cut its own cable.
  if (at == nullptr || (other != nullptr && other->is_local() && other->ref().is_host())) return;
  const PortNum number = is_switch ? port : own.peer_port;
  spdlog::error("Disabling port {} of {}, {} keeps raising traps", number, at->label(),
                is_switch ? "which" : "since " + babbler.label());
  at->port_writer().disable(number);
}

void TrapHandler::hold(const Notice& notice, Tally& tally) {
  const std::uint16_t earlier = tally.held ? tally.held->get(Notice::kChangeFlags) : 0;
  tally.held = Notice{notice}.set(Notice::kChangeFlags, notice.get(Notice::kChangeFlags) | earlier);
  if (!release_timer_->is_set()) release_timer_->fire_after(kStormReadPeriod);
}

void TrapHandler::release_held() {
  for (auto& [stream, tally] : tallies_) {
    const std::optional<Notice> held = std::exchange(tally.held, std::nullopt);
    if (!held) continue;
    tally.last_acted_on = loop_.now();
    DeviceActor* issuer = context_.inventory.find(stream.sender);
    if (issuer != nullptr && context_.mastership.is_master()) act(*issuer, *held);
  }
}

void TrapHandler::end_quiet_runs() {
  std::erase_if(tallies_, [now = loop_.now()](const auto& entry) {
    const auto& [stream, tally] = entry;
    if (now < tally.last_heard + kTrapPeriod) return false;
    if (tally.count > kTrapsHeardPerRun) {
      spdlog::info("Trap {} from LID {} has stopped after {} repeats",
                   static_cast<unsigned>(stream.number), stream.sender, tally.count);
    }
    return true;
  });
  if (!tallies_.empty()) period_timer_->fire_after(kTrapPeriod);
}

}  // namespace weft
