#include "sa/server/registry.hpp"

#include "sa/multicast/multicast_queries.hpp"
#include "sa/queries/device_queries.hpp"
#include "sa/queries/path_queries.hpp"
#include "sa/service_state.hpp"
#include "weft/wire/class_port_info.hpp"

namespace weft::sa {
namespace {

ClassPortInfo class_port_info(const Options& options) {
  using namespace sa_capability;
  using namespace sa_capability2;
  constexpr std::uint8_t kQuarterOfASecond = 16;
  constexpr std::uint32_t kGeneralServicesQKey = 0x80010000;
  return ClassPortInfo{}
      .set(ClassPortInfo::kBaseVersion, 1)
      .set(ClassPortInfo::kClassVersion, SaHeader::kVersion)
      .set(ClassPortInfo::kCapabilityMask, kNotices | kMulticast | kMultiPath | kCapabilityMatch)
      .set(ClassPortInfo::kCapabilityMask2, kMulticastTop | kAliasGuids | kFullPortInfo |
                                                kExtendedSpeeds | kMulticastServices |
                                                kCapability2Match | kSendOnlyFullMembers |
                                                kWidth2x | kHdr | kNdr | (options.qos ? kQos : 0))
      .set(ClassPortInfo::kResponseTime, kQuarterOfASecond)
      .set(ClassPortInfo::kRedirectQueuePair, 1)
      .set(ClassPortInfo::kRedirectQKey, kGeneralServicesQKey)
      .set(ClassPortInfo::kTrapQKey, kGeneralServicesQKey);
}

}  // namespace

Registry::Registry(SaEnvironment environment, BlockWriter& writer, AliasWriter write_aliases,
                   MulticastActor& multicast, Tallies& tallies)
    : multicast_{multicast},
      tallies_{tallies},
      aliases_{{
          .on_alias =
              [this](const Directory::EndPort& port, Guid alias, bool added) {
                if (!added) multicast_.forget_alias(port.ref, alias);
                reporter_.report_port(port.node, alias, added);
              },
          .on_block = std::move(write_aliases),
      }},
      services_{environment.loop, aliases_},
      switch_keys_{environment.loop, environment.reactor, writer},
      outbox_{environment.loop, environment.port, tallies.reports},
      reporter_{environment.loop, outbox_, subscriptions_, last_directory_} {}

void Registry::on_view(const SubnetViewPtr& view) {
  switch (service_state(*view)) {
    case ServiceState::kServing:
      follow(view);
      break;
    case ServiceState::kOff:
      forget_registrations();
      [[fallthrough]];
    case ServiceState::kPaused:
      directory_ = nullptr;
      switch_keys_.clear();
  }
  count();
}

void Registry::answer_paths_from(const SubnetViewPtr& view) {
  directory_ = std::make_shared<const Directory>(view, nullptr);
}

void Registry::follow(const SubnetViewPtr& view) {
  const bool was_silent = !directory_ || answers_only_paths();
  directory_ = last_directory_ = std::make_shared<const Directory>(view, last_directory_.get());
  for (const Directory::EndPort& port : directory_->departures()) {
    subscriptions_.forget(port.node->port_guid());
    outbox_.forget(port.node->port_guid());
    aliases_.forget(port);
    reporter_.report_port(port.node, port.node->port_guid(), false);
  }
  for (const Directory::EndPort& port : directory_->arrivals()) {
    aliases_.revoke(*directory_, port.node->port_guid());
    reporter_.report_port(port.node, port.node->port_guid(), true);
  }
  if (!directory_->departures().empty() || !directory_->arrivals().empty()) captured_.reset();
  if (!was_silent) return;
  is_frozen_ = false;
  if (saved_) restore_saved();
  aliases_.write_all(*directory_);
}

void Registry::restore(RegistrationHolder::SavedRegistrations saved) {
  forget_registrations();
  multicast_.restore(saved.registrations, saved.on_loss);
  saved_ = std::move(saved);
}

void Registry::restore_saved() {
  const RegistrationHolder::SavedRegistrations saved = *std::exchange(saved_, std::nullopt);
  reporter_.clear();  // the ports are no news to subscribers who knew them before
  aliases_.restore(saved.registrations, *directory_);
  subscriptions_.restore(saved.registrations, *directory_, saved.is_from_this_port);
  if (!services_.restore(saved.registrations, saved.clocks)) saved.on_loss();
}

RegistrationHolder::Capture Registry::capture(RegistrationHolder::Occasion occasion) {
  is_frozen_ |= occasion == RegistrationHolder::Occasion::kFinal;
  if (!captured_) {
    aliases_.store(captured_.emplace());
    services_.store(*captured_);
    subscriptions_.store(*captured_);
  }
  const auto collect = [registrations = *captured_, add_groups = multicast_.capture()]() mutable {
    add_groups(registrations);
    return registrations;
  };
  return {collect, marks_->registration_serial};
}

void Registry::forget_registrations() {
  captured_.reset();
  last_directory_ = nullptr;
  aliases_.clear();
  services_.clear();
  subscriptions_.clear();
  outbox_.clear();
  reporter_.clear();
}

bool Registry::is_genuine(const Request& request) const {
  if (!request.from.global || !directory_->options().sa.check_sgid_spoofing) return true;
  const Gid claimed = request.from.global->gid;
  const NodeRef sender = directory_->by_lid(request.from.lid);
  if (directory_->is_local(claimed)) return aliases_.owner_of(*directory_, claimed) == sender;
  return directory_->node(sender).info.get(NodeInfo::kNodeType) == NodeType::kRouter;
}

void Registry::serve(Exchange& exchange) {
  const Request& request = exchange.request();
  const bool is_multipath = request.attribute() == SaAttribute::kMultiPathRecord;
  if (answers_only_paths() && request.attribute() != SaAttribute::kPathRecord) {
    exchange.refuse(mad_status::kBusy);
  } else if (request.header.get(SaHeader::kBaseVersion) != 1 ||
             request.header.get(SaHeader::kClassVersion) != SaHeader::kVersion) {
    exchange.refuse(mad_status::kBadVersion);
  } else if (request.method() == Method::kGetMulti) {
    is_multipath ? list_multipaths(exchange, aliases_) : exchange.refuse(mad_status::kBadAttribute);
  } else if (request.method() == Method::kGet || request.method() == Method::kGetTable) {
    look_up(exchange);
  } else if (!request.is_change()) {
    exchange.refuse(mad_status::kBadMethod);
  } else {
    change(exchange);
  }
  count();
}

void Registry::look_up(Exchange& exchange) {
  switch (exchange.request().attribute()) {
    case SaAttribute::kPathRecord:
      return list_paths(exchange, aliases_, multicast_.fresh_snapshot());
    case SaAttribute::kNodeRecord:
      return list_nodes(exchange);
    case SaAttribute::kPortInfoRecord:
      return list_ports(exchange);
    case SaAttribute::kLinkRecord:
      return list_links(exchange);
    case SaAttribute::kSwitchInfoRecord:
      return list_switches(exchange);
    case SaAttribute::kSmInfoRecord:
      return list_managers(exchange);
    case SaAttribute::kLftRecord:
      return list_lft_blocks(exchange);
    case SaAttribute::kMftRecord:
      return list_mft_blocks(exchange, multicast_.fresh_snapshot().read());
    case SaAttribute::kPKeyTableRecord:
      return list_pkey_blocks(exchange, switch_keys_);
    case SaAttribute::kSlToVlRecord:
      return list_sl_to_vl_tables(exchange);
    case SaAttribute::kVlArbitrationRecord:
      return list_arbitration_blocks(exchange);
    case SaAttribute::kGuidInfoRecord:
      return list_guid_blocks(exchange, aliases_);
    case SaAttribute::kMcMemberRecord:
      return list_members(exchange, aliases_, multicast_.fresh_snapshot().read());
    case SaAttribute::kServiceRecord:
      return services_.list(exchange);
    case SaAttribute::kInformInfoRecord:
      return subscriptions_.list(exchange);
    case SaAttribute::kClassPortInfo:
      if (!exchange.request().wants_table())
        return exchange.add(class_port_info(directory_->options()));
      [[fallthrough]];
    default:
      return exchange.refuse(mad_status::kBadAttribute);
  }
}

void Registry::change(Exchange& exchange) {
  // The host asks again, and by then the next master answers.
  if (is_frozen_) return exchange.refuse(mad_status::kBusy);
  if (marks_ != nullptr) marks_->note_registration(exchange.request().source);
  if (exchange.request().attribute() != SaAttribute::kMcMemberRecord) captured_.reset();
  const bool is_set = exchange.request().method() == Method::kSet;
  switch (exchange.request().attribute()) {
    case SaAttribute::kMcMemberRecord:
      return change_membership(exchange, aliases_, multicast_);
    case SaAttribute::kGuidInfoRecord:
      return aliases_.change(exchange);
    case SaAttribute::kServiceRecord:
      return is_set ? services_.set(exchange) : services_.remove(exchange);
    case SaAttribute::kInformInfo:
      if (is_set) return subscriptions_.change(exchange);
      [[fallthrough]];
    default:
      return exchange.refuse(mad_status::kBadAttribute);
  }
}

void Registry::count() {
  tallies_.services.set(services_.size());
  tallies_.subscriptions.set(subscriptions_.all().size());
}

}  // namespace weft::sa
