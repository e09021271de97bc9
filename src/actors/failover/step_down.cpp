#include "actors/failover/step_down.hpp"

namespace weft {
namespace {

constexpr std::chrono::milliseconds kStepDownTick{2};
constexpr std::chrono::seconds kLongestWaitForMirror{10};
// A standby that has not asked for the mirror by then cannot reach it.
constexpr std::chrono::seconds kLongestWaitForFirstPoll{1};
constexpr std::chrono::seconds kLongestWaitToStop{2};
constexpr std::chrono::seconds kLongestClosing{1};
constexpr std::chrono::seconds kLongestWaitForSuccessor{2};
// The successor needs about this long to tell every port its LID.
constexpr std::chrono::milliseconds kShortestLinger{50};
constexpr std::chrono::microseconds kLingerPerPort{30};

}  // namespace

StepDown::StepDown(EventLoop& loop, Colleagues colleagues, Task on_end)
    : loop_{loop}, with_{colleagues}, on_end_{std::move(on_end)}, timer_{loop.make_timer([this] {
        on_tick();
      })} {}

void StepDown::enter(Stage stage, Duration longest) {
  stage_ = stage;
  since_ = loop_.now();
  deadline_ = since_ + longest;
  timer_->fire_after({});
}

void StepDown::hand_over_to(Guid successor) {
  if (is_under_way()) return;
  successor_ = successor;
  enter(Stage::kSettling, kLongestWaitForMirror);
}

void StepDown::stop(bool may_hand_over, Task done) {
  on_stopped_ = std::move(done);
  if (stage_ > Stage::kSettling) return;
  std::vector<Guid> standbys;
  for (const StandbyMirror& each : with_.server.standbys()) standbys.push_back(each.guid);
  successor_ = may_hand_over ? with_.election.strongest_standby(standbys) : std::nullopt;
  enter(Stage::kSettling, kLongestWaitToStop);
}

bool StepDown::successor_is_current() const {
  const auto mirror = with_.server.standby(*successor_);
  return mirror && mirror->is_current;
}

bool StepDown::has_been_redirected() const {
  DeviceActor* local = with_.inventory.local();
  if (local == nullptr) return true;
  local->read_port(local->own_port(), Purpose::kAside);
  const PortInfo& port = local->node().end_port().info;
  return port.get(PortInfo::kMasterSmLid) != port.get(PortInfo::kLid);
}

bool StepDown::is_ready_to_close() const {
  if (!with_.keeper->is_current()) return false;
  return !successor_ || successor_is_current() ||
         (!with_.server.standby(*successor_) && since_ + kLongestWaitForFirstPoll < loop_.now());
}

void StepDown::on_tick() {
  timer_->fire_after(kStepDownTick);
  const bool is_late = loop_.now() >= deadline_;
  if (successor_ && stage_ == Stage::kSettling &&
      !with_.election.strongest_standby({*successor_})) {
    successor_.reset();
  }
  if (!with_.keeper || (!successor_ && !on_stopped_)) return finish();
  switch (stage_) {
    case Stage::kSettling:
      if (!with_.election.is_in_charge()) return finish();
      if (is_late || is_ready_to_close()) close();
      return;
    case Stage::kClosing: {
      const bool awaits_successor =
          successor_ && with_.server.standby(*successor_) && !successor_is_current();
      const bool is_busy = with_.keeper->is_encoding() || awaits_successor ||
                           (!successor_ && with_.disk.is_writing());
      if (is_late || !is_busy) hand_over();
      return;
    }
    case Stage::kAwaitingSuccessor:
      if (is_late || !with_.election.can_mirror(*successor_)) return finish();
      if (!has_been_redirected()) return;
      return enter(Stage::kLingering,
                   kShortestLinger + kLingerPerPort * with_.inventory.admitted_count());
    default:
      if (is_late) finish();
  }
}

void StepDown::close() {
  with_.keeper->close();
  // Hosts that still ask here are answered from the last view, until the successor redirects them.
  if (on_stopped_) with_.views.hold();
  with_.election.yield(successor_, /*for_good=*/on_stopped_ != nullptr);
  enter(Stage::kClosing, kLongestClosing);
}

void StepDown::hand_over() {
  if (!successor_ || !with_.election.send_handover() || !on_stopped_) return finish();
  enter(Stage::kAwaitingSuccessor, kLongestWaitForSuccessor);
}

void StepDown::finish() {
  timer_->cancel();
  stage_ = Stage::kNone;
  if (with_.keeper && with_.keeper->is_closed()) {
    if (with_.keeper->has_encoded_final() && with_.disk.has_written_all()) with_.marks.term = 0;
    on_end_();
  }
  if (const Task done = std::exchange(on_stopped_, nullptr)) done();
}

}  // namespace weft
