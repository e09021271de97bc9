#include "sa/server/server.hpp"

#include <algorithm>
#include <utility>

#include "weft/wire/path_record.hpp"

namespace weft::sa {
namespace {

/// A turn gives one source fewer answers than the port reads in between. So a flood piles up in
/// that source's own queue, and not in the kernel's, where every other host would wait behind it.
constexpr std::size_t kAnswersPerSourceAndTurn = 16;
constexpr std::size_t kAnswersPerTurn = 256;

constexpr std::size_t kLargestSpareBuffer = std::size_t{2} << 20;
constexpr std::size_t kEffortPerTurn = 4 * limits::kEffortPerSlice;
constexpr std::chrono::milliseconds kRetryPause{1};
constexpr std::chrono::milliseconds kEarlyRecheckPause{500};
constexpr std::size_t kLongestOverflow =
    (MultiPathRecord::kMaxGids - MultiPathRecord::kGidsInOneMad) * sizeof(Gid);

bool expects_response(const SaHeader& header) {
  constexpr Method kSend{0x03};
  const Method method = header.get(SaHeader::kMethod);
  return header.get(SaHeader::kClass) == MadClass::kSubnetAdministration &&
         !header.get(SaHeader::kIsResponse) && method != kSend && method != Method::kTrap &&
         method != Method::kTrapRepress;
}

}  // namespace

Server::Server(SaEnvironment environment, Registry& registry, Tallies& tallies,
               SaLatencyObserver on_answer)
    : loop_{environment.loop},
      port_{environment.port},
      registry_{registry},
      tallies_{tallies},
      on_answer_{std::move(on_answer)},
      retry_timer_{loop_.make_timer([this] {
        retry_is_due_ = true;
        ask_for_turn();
      })} {
  port_.listen([this](const Arrival& arrival) { receive(arrival); });
}

void Server::on_view(const SubnetViewPtr& view) {
  registry_.on_view(view);
  view_expected_until_ = TimePoint::min();
  view_timer_->cancel();
  admit_early();
}

void Server::answer_paths_from(const SubnetViewPtr& view) {
  registry_.answer_paths_from(view);
  admit_early();
}

void Server::expect_view() { view_expected_until_ = loop_.now() + limits::kWaitForView; }

bool Server::may_wait_for_view(const Request& request) const {
  if (registry_.answers_only_paths()) return true;
  if (view_expected_until_ == TimePoint::min()) return false;
  const bool is_join =
      request.attribute() == SaAttribute::kMcMemberRecord && request.method() == Method::kSet;
  return (is_join || request.attribute() == SaAttribute::kPathRecord) &&
         loop_.now() <
             std::min<TimePoint>(view_expected_until_, request.arrived + limits::kWaitForView);
}

void Server::admit_early() {
  if (!registry_.directory()) return;
  early_counts_.clear();
  for (const Request& request : std::exchange(early_, {})) admit(request);
}

void Server::receive(const Arrival& arrival) {
  Request request{
      .header = SaHeader::from(arrival.bytes), .from = arrival.from, .arrived = loop_.now()};
  if (arrival.timed_out) return;
  if (request.method() == Method::kReportResponse) {
    return registry_.outbox().on_response(request.header.get(SaHeader::kTransactionIdLow));
  }
  tallies_.requests.add();
  if (arrival.bytes.size() < SaHeader::kSize || !expects_response(request.header)) {
    return tallies_.ignored.add();
  }
  const auto data = arrival.bytes.subspan(SaHeader::kSize);
  std::copy_n(data.begin(), std::min(data.size(), request.data.size()), request.data.begin());
  if (request.method() == Method::kGetMulti && data.size() > request.data.size()) {
    const auto rest = data.subspan(request.data.size());
    const auto kept = rest.first(std::min(rest.size(), kLongestOverflow));
    request.overflow.assign(kept.begin(), kept.end());
  }
  admit(std::move(request));
}

void Server::admit(Request request) {
  const DirectoryPtr& directory = registry_.directory();
  const NodeRef sender = directory ? directory->by_lid(request.from.lid) : NodeRef{};
  if (!sender) return keep_for_next_view(request);
  request.source = directory->node(sender).lid;
  switch (backlog_for(request).push(request)) {
    case Backlog::Admission::kRepeat:
      return tallies_.repeats.add();
    case Backlog::Admission::kFull:
      return tallies_.shed.add();
    case Backlog::Admission::kQueued:
      tallies_.waiting.add();
      return ask_for_turn();
  }
}

void Server::keep_for_next_view(const Request& request) {
  while (!early_.empty() && (early_.size() >= limits::kEarly ||
                             loop_.now() - early_.front().arrived > limits::kPatience)) {
    --early_counts_[early_.front().from.lid];
    early_.pop_front();
    tallies_.ignored.add();
  }
  std::size_t& count = early_counts_[request.from.lid];
  if (count >= limits::kEarlyPerLid || !request.overflow.empty()) return tallies_.ignored.add();
  ++count;
  early_.push_back(request);
}

Backlog& Server::backlog_for(const Request& request) {
  return request.wants_table() ? tables_ : request.is_change() ? changes_ : lookups_;
}

void Server::ask_for_turn() {
  const bool has_work = lookups_.sources_ready() > 0 || changes_.sources_ready() > 0 ||
                        tables_.sources_ready() > 0 || !searches_.empty() || retry_is_due_;
  if (!held_back_.empty() && !retry_timer_->is_set()) retry_timer_->fire_after(kRetryPause);
  if (!has_work || std::exchange(turn_is_posted_, true)) return;
  loop_.post([this] { take_turn(); });
}

void Server::take_turn() {
  serve_some(lookups_);
  serve_some(changes_);
  if (std::exchange(retry_is_due_, false)) serve_some_held_back();
  serve_some(tables_);
  resume_one_search();
  turn_is_posted_ = false;
  ask_for_turn();
}

void Server::serve_some(Backlog& backlog) {
  const std::size_t count =
      std::min(kAnswersPerTurn, kAnswersPerSourceAndTurn * backlog.sources_ready());
  std::size_t effort = 0;
  for (std::size_t served = 0; served < count && effort < kEffortPerTurn; ++served) {
    const auto request = backlog.take();
    if (!request) return;
    effort += serve(*request);
  }
}

void Server::serve_some_held_back() {
  std::size_t effort = 0;
  for (std::size_t left = std::min(held_back_.size(), kAnswersPerTurn);
       left > 0 && effort < kEffortPerTurn && tables_under_way_ < limits::kTablesAtOnce; --left) {
    Request request = std::move(held_back_.front());
    held_back_.pop_front();
    if (!request.wants_table() || loop_.now() - request.arrived > limits::kPatience ||
        transfers_.room_for(request.source) == limits::kTableBytes) {
      effort += serve(request);
    } else {
      held_back_.push_back(std::move(request));
    }
  }
}

std::size_t Server::serve(const Request& request) {
  const DirectoryPtr& directory = registry_.directory();
  const bool is_known =
      directory && directory->by_lid(request.from.lid) && registry_.is_genuine(request);
  auto trust = is_known ? trust_in(request, directory->options()) : std::nullopt;
  if (trust && !registry_.admits(request, *trust)) trust.reset();
  if (!trust || loop_.now() - request.arrived > limits::kPatience) {
    (trust ? tallies_.shed : tallies_.ignored).add();
    retire(request);
    return 0;
  }
  Exchange exchange{request, directory, *trust, std::exchange(spare_buffer_, {})};
  if (may_wait_for_view(request)) exchange.make_provisional();
  registry_.serve(exchange);
  const std::size_t effort = exchange.effort();
  if (exchange.is_provisional() && exchange.has_failed()) {
    retire(request);
    keep_for_next_view(request);
    recycle(exchange);
    if (!view_timer_->is_set()) view_timer_->fire_after(kEarlyRecheckPause);
  } else if (exchange.is_postponed() || (exchange.is_searching() && request.wants_table() &&
                                         tables_under_way_ >= limits::kTablesAtOnce)) {
    hold_back(exchange);
  } else if (exchange.is_searching()) {
    if (request.wants_table()) ++tables_under_way_;
    searches_.push_back(std::move(exchange));
  } else {
    answer(exchange);
  }
  return effort;
}

void Server::resume_one_search() {
  if (searches_.empty()) return;
  Exchange& exchange = searches_.front();
  if (loop_.now() - exchange.request().arrived > limits::kSearchTime)
    exchange.refuse(sa_status::kNoResources);
  if (registry_.directory()) exchange.resume();
  if (registry_.directory() && exchange.is_searching()) {
    return searches_.splice(searches_.end(), searches_, searches_.begin());
  }
  if (exchange.request().wants_table()) --tables_under_way_;
  retry_is_due_ = !held_back_.empty();
  answer(exchange);
  searches_.pop_front();
}

void Server::answer(Exchange& exchange) {
  const Request& request = exchange.request();
  const auto mad = exchange.seal();
  const bool is_table = request.wants_table() && !exchange.is_refused();
  // Linux takes "busy" for a failure, but asks again after silence.
  if (!registry_.directory() || exchange.status() == mad_status::kBusy) {
    tallies_.ignored.add();
  } else if (is_table && mad.size() > transfers_.room_for(request.source)) {
    return hold_back(exchange);
  } else if (is_table ? transfers_.send(mad, request) : port_.send(mad, request.from, {})) {
    tallies_.answers.add();
    if (exchange.is_refused()) tallies_.refusals.add();
    if (on_answer_) on_answer_(loop_.now() - request.arrived);
  } else {
    // Most likely the kernel is still sending this table for an earlier copy of the request.
    tallies_.repeats.add();
  }
  retire(request);
  recycle(exchange);
}

void Server::hold_back(Exchange& exchange) {
  held_back_.push_back(exchange.request());
  recycle(exchange);
}

void Server::recycle(Exchange& exchange) {
  if (auto buffer = exchange.release(); buffer.size() <= kLargestSpareBuffer)
    spare_buffer_ = std::move(buffer);
}

void Server::retire(const Request& request) {
  backlog_for(request).done(request);
  tallies_.waiting.set(lookups_.size() + changes_.size() + tables_.size());
}

}  // namespace weft::sa
