#include "actors/failover/state_keeper.hpp"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kCapturePeriod{250};
// After a sweep, whatever else it set off comes first.
constexpr std::chrono::milliseconds kPauseAfterSweep{20};
// Notices are not acknowledged, so each of a sweep's first steps sends one.
constexpr unsigned kNoticesOfAChange = 3;

}  // namespace

struct StateKeeper::Capture {
  JournalSource::Addition add_to(JournalSource& source) {
    state.topology = *view->topology;
    state.summary.options_digest = options_digest(*view->options);
    if (collect_registrations) state.registrations = collect_registrations();
    return source.add(std::move(state), view->routes, view->options->keys.sm_key);
  }

  /// The parts that cost the reactor only a pointer.
  SubnetState state;
  SubnetViewPtr view;
  std::function<Registrations()> collect_registrations;
  std::vector<DrainTarget> drains;
};

StateKeeper::StateKeeper(EventLoop& loop, Workers& workers, Colleagues colleagues,
                         const Sweeper& sweeper)
    : loop_{loop},
      workers_{workers},
      with_{colleagues},
      sweeper_{&sweeper},
      term_{static_cast<std::uint64_t>(loop.now().time_since_epoch().count()) + 1},
      timer_{loop.make_timer([this] { on_tick(); })},
      encoder_{std::make_shared<JournalSource>()} {
  with_.marks.term = term_;
  with_.server.begin_term(term_);
  timer_->fire_after(kCapturePeriod);
}

StateKeeper::~StateKeeper() { life_.request_stop(); }

void StateKeeper::retire() {
  if (!is_closed()) with_.marks.fabric_serial = 0;
  with_.server.end_term();
  release_on_worker(workers_, std::move(encoder_));
}

void StateKeeper::follow() {
  if (is_closed()) return;
  const std::uint64_t serial = with_.fabric.agenda.serial();
  if (with_.marks.fabric_serial.exchange(serial) != serial) {
    with_.server.set_fabric_serial(serial);
    if (notices_due_ > 0) with_.server.notify();
    notices_due_ -= notices_due_ > 0 ? 1 : 0;
  }
  const bool is_captured = captured_ && captured_->fabric_serial == serial;
  if (!is_captured && sweeper_->is_settled() && !std::exchange(is_hurried_, true)) {
    timer_->fire_after(kPauseAfterSweep);
  }
}

bool StateKeeper::is_current() const {
  return !is_closed() && !is_encoding() && captured_ && captured_->is_settled != 0 &&
         captured_->fabric_serial == with_.fabric.agenda.serial() &&
         !with_.fabric.workload.busy(Purpose::kReading);
}

bool StateKeeper::has_encoded_drains() const {
  return encoded_drains_ == with_.fabric.link_policy.drained();
}

void StateKeeper::on_tick() {
  if (sweeper_->term().is_over()) return;
  is_hurried_ = false;
  timer_->fire_after(kCapturePeriod);
  with_.marks.alive_at = stored_time(loop_.now());
  if (is_encoding() || !sweeper_->has_swept()) return;
  const bool is_unchanged = captured_ && captured_->fabric_serial == with_.fabric.agenda.serial() &&
                            captured_->registration_serial == with_.marks.registration_serial &&
                            captured_view_.lock() == with_.views.view().read() &&
                            captured_keys_.lock() == with_.fabric.settings.stored_keys &&
                            captured_acceptances_ == with_.acceptances &&
                            captured_drains_ == with_.fabric.link_policy.drained();
  if (!is_unchanged || (captured_->is_settled == 0 && sweeper_->holds_routes())) capture(false);
}

void StateKeeper::close() {
  if (sweeper_->has_swept()) capture(true);
  timer_->cancel();
  sweeper_ = nullptr;
}

StateSummary StateKeeper::summarise() const {
  StateSummary summary{.term = term_,
                       .fabric_serial = with_.fabric.agenda.serial(),
                       .registration_serial = with_.marks.registration_serial,
                       .written_at = stored_time(loop_.now()),
                       .is_settled = sweeper_->holds_routes()};
  const LinkPolicy& policy = with_.fabric.link_policy;
  for (const DrainTarget& drain : policy.drained()) {
    summary.drains.push_back({drain.switch_guid, drain.port.value_or(kNoPort)});
  }
  for (const auto& [link, history] : policy.damping().histories()) {
    summary.flaps.push_back({link, static_cast<std::uint16_t>(std::min(history.losses, 0xFFFFU)),
                             stored_time(history.last_loss), stored_time(history.damped_until),
                             history.is_new});
  }
  return summary;
}

void StateKeeper::capture(bool is_final) {
  using enum RegistrationHolder::Occasion;
  const auto occasion = is_final ? kFinal : kRoutine;
  const auto capture = std::make_shared<Capture>(Capture{{summarise()}, with_.views.view().read()});
  SubnetState& state = capture->state;
  state.summary.is_final = is_final;
  // A read under way may follow a PortStateChange flag that is cleared already.
  if (is_final && with_.fabric.workload.busy(Purpose::kReading)) state.summary.is_settled = 0;
  if (state.summary.is_settled != 0) notices_due_ = kNoticesOfAChange;
  const std::shared_ptr<const KeyBook>& keys = with_.fabric.settings.stored_keys;
  state.lids = capture->view->lid_book;
  state.neighbors = decltype(state.neighbors)::Pointer{keys, &keys->neighbors};
  state.m_keys = decltype(state.m_keys)::Pointer{keys, &keys->m_keys};
  state.error_drains = with_.error_drains;
  captured_acceptances_ = state.acceptances = with_.acceptances;
  captured_ = state.summary;
  captured_drains_ = capture->drains = with_.fabric.link_policy.drained();
  captured_view_ = capture->view;
  captured_keys_ = keys;
  ++outstanding_;
  const auto enqueue = [this, capture](RegistrationHolder::Capture registrations) {
    capture->state.summary.registration_serial = registrations.serial;
    capture->collect_registrations = std::move(registrations.collect);
    waiting_.push_back(capture);
    encode_next();
  };
  if (with_.registrations == nullptr) return enqueue({{}, captured_->registration_serial});
  with_.registrations->capture(occasion, Term{life_.get_token()}.guard(enqueue));
}

void StateKeeper::encode_next() {
  if (!encoder_ || waiting_.empty()) return;
  const std::shared_ptr<JournalSource> encoder = std::move(encoder_);
  std::vector<DrainTarget> drains = std::move(waiting_.front()->drains);
  workers_.compute(
      [encoder, capture = std::move(waiting_.front())]() mutable {
        return std::exchange(capture, nullptr)->add_to(*encoder);
      },
      Term{life_.get_token()}.guard(
          [this, encoder, drains = std::move(drains)](JournalSource::Addition output) {
            encoder_ = encoder;
            --outstanding_;
            encoded_drains_ = drains;
            with_.disk.write(std::move(output.for_disk), output.is_first);
            with_.server.extend(output.journal, std::move(output.for_mirror));
            if (is_closed()) with_.server.notify();
            encode_next();
          }));
  waiting_.pop_front();
}

}  // namespace weft
