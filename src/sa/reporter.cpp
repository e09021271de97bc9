#include "sa/reporter.hpp"

namespace weft::sa {

Reporter::Reporter(EventLoop& loop, MadPort& port, const Subscriptions& subscriptions,
                   const DirectoryPtr& directory, Tally& sent)
    : port_{port},
      subscriptions_{subscriptions},
      directory_{directory},
      sent_{sent},
      pace_{loop.make_timer([this] { send_some(); })} {}

void Reporter::report_port(const std::shared_ptr<const Node>& port, Guid guid, bool is_in_service) {
  if (!directory_) return;
  report_own(is_in_service ? TrapNumber::kPortInService : TrapNumber::kPortOutOfService,
             {.subject = directory_->gid_of(guid), .port = port});
}

void Reporter::report_group(Gid mgid, PKey partition, bool created) {
  if (!directory_) return;
  report_own(created ? TrapNumber::kGroupCreated : TrapNumber::kGroupDeleted,
             {.subject = mgid, .partition = partition});
}

void Reporter::report_trap(const Notice& notice, Gid issuer) {
  const NodeRef port = directory_ ? directory_->by_port_guid(issuer.guid) : NodeRef{};
  if (port)
    queue({.notice = notice,
           .issuer = issuer,
           .subject = issuer,
           .port = directory_->share(port).node});
}

void Reporter::report_own(TrapNumber trap, Event event) {
  constexpr std::uint8_t kSubnetManagementType = 3;
  constexpr std::uint32_t kClassManager = 4;
  const Node* manager = directory_->topology().find(directory_->topology().manager);
  if (manager == nullptr) return;
  event.issuer = directory_->gid_of(manager->port_guid());
  event.notice.set(Notice::kIsGeneric, true)
      .set(Notice::kType, kSubnetManagementType)
      .set(Notice::kProducer, kClassManager)
      .set(Notice::kTrapNumber, trap)
      .set(Notice::kIssuerLid, manager->lid)
      .set(Notice::kSubjectGidPrefix, event.subject.prefix)
      .set(Notice::kSubjectGuid, event.subject.guid);
  queue(std::move(event));
}

void Reporter::queue(Event event) {
  if (subscriptions_.all().empty() || events_.size() >= limits::kWaitingNotices) return;
  events_.push_back(std::move(event));
  if (!pace_->is_set()) pace_->fire_after(Duration{});
}

void Reporter::send_some() {
  const Subscriptions::Table& all = subscriptions_.all();
  auto held = all.lower_bound(next_);
  std::size_t reports = 0;
  for (std::size_t effort = 0;
       effort < limits::kEffortPerSlice && reports < limits::kReportsPerTick; ++effort) {
    if (held == all.end() && !events_.empty()) {
      events_.pop_front();
      held = all.begin();
      continue;
    }
    if (events_.empty()) break;
    if (held->second.wants(events_.front(), *directory_)) {
      send(events_.front(), held->second);
      ++reports;
    }
    ++held;
  }
  if (held == all.end() && !events_.empty()) events_.pop_front();
  next_ = held != all.end() && !events_.empty() ? held->first : Subscriptions::Name{};
  if (!events_.empty()) pace_->fire_after(limits::kReportTick);
}

void Reporter::send(const Event& event, const Subscription& subscription) {
  Notice notice = event.notice;
  // The wrong key for one port may be the right one for another.
  if (notice.get(Notice::kTrapNumber) == TrapNumber::kBadMKey &&
      subscription.trust != Trust::kSecretKey) {
    notice.set(Notice::kOffendingMKey, SecretKey{});
  }
  ReportedNotice reported;
  ReportedNotice::kNotice.put(reported, notice.bytes);
  ReportedNotice::kIssuer.put(reported, event.issuer);

  Mad mad = Mad::from(SaHeader::request(Method::kReport, SaAttribute::kNotice)
                          .set(SaHeader::kTransactionId, ++transaction_)
                          .set(SaHeader::kAttributeOffset, ReportedNotice::kSize / 8)
                          .bytes);
  std::copy(reported.bytes.begin(), reported.bytes.end(), mad.bytes.begin() + SaHeader::kSize);
  if (port_.send(mad.bytes, subscription.address,
                 {.timeout = std::chrono::seconds{1}, .retries = 2}))
    sent_.add();
}

void Reporter::clear() {
  events_.clear();
  next_ = {};
  pace_->cancel();
}

}  // namespace weft::sa
