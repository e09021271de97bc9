#include "actors/failover/failover.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include "weft/state/stored_routes.hpp"

namespace weft {
namespace {

// By then the SA, the monitor and the dumps have let go of the views that a state was behind.
constexpr std::chrono::seconds kTimeToLetGo{2};

void say_why_not(std::string_view source, const Error& reason) {
  spdlog::info("Reading the whole fabric, since the {} state cannot be served from: {}", source,
               reason.message);
}

void restore_link_policy(const RecoveredState& recovered, LinkPolicy& policy) {
  const StateSummary& summary = recovered.state->summary;
  std::set<DrainTarget> drains;
  for (const auto& [guid, port] : summary.drains) {
    drains.insert({guid, port != kNoPort ? std::optional{port} : std::nullopt});
  }
  policy.restore_drains(std::move(drains));
  // The times of an unfit stored state may be on the clock of another machine, or another boot.
  if (!recovered.fitness && recovered.is_stored()) return;
  for (const StoredFlaps& flaps : summary.flaps) {
    policy.damping().restore(flaps.link,
                             {flaps.losses, recovered.clocks.translate(flaps.last_loss),
                              recovered.clocks.translate(flaps.damped_until), flaps.is_new != 0});
  }
}

}  // namespace

Failover::Failover(const Environment& environment, Colleagues colleagues, Task wake)
    : environment_{environment},
      with_{colleagues},
      wake_{std::move(wake)},
      disk_{environment.loop, environment.workers, environment.journal, with_.fabric.problems},
      server_{with_.fabric.context, with_.election},
      client_{environment.workers,
              with_.fabric.context,
              {.on_state = std::bind_front(&Failover::on_mirrored, this),
               .on_silence = [this] { watch_.look_at_port(); }}},
      watch_{environment.loop, with_.fabric.inventory, with_.election, client_},
      step_down_{environment.loop,
                 {with_.fabric.inventory, with_.election, with_.views, keeper_, server_, disk_,
                  environment.journal.marks()},
                 [this] { drop_keeper(); }},
      read_back_{environment.loop, with_.fabric},
      announcement_{environment.loop, with_.fabric.context, Purpose::kReading,
                    std::bind_front(&Failover::announce, this)},
      heap_timer_{environment.loop.make_timer([this] { release_heap(nullptr); })} {
  with_.fabric.events.listen(std::bind_front(&Failover::on_event, this));
  if (with_.fabric.context.options().election.observe) return;
  const Result<> opened = with_.fabric.pipeline.gmps().open_class(
      {kMirrorClass, kMirrorOui}, std::bind_front(&Failover::on_mirror_mad, this));
  if (!opened) {
    spdlog::warn("This manager can neither mirror nor be mirrored: {}", opened.error().message);
    return;
  }
  with_.election.offer_mirror([this](Guid successor) {
    if (keeper_) step_down_.hand_over_to(successor);
  });
}

Marks& Failover::keep_registrations_of(RegistrationHolder& holder) {
  registrations_ = &holder;
  return environment_.journal.marks();
}

void Failover::load() {
  if (with_.fabric.context.options().election.observe) return;
  is_loading_ = true;
  environment_.workers.compute([&store = environment_.journal,
                                now = environment_.loop.now()] { return recover_from(store, now); },
                               [this](Result<RecoveredState> found) {
                                 is_loading_ = false;
                                 if (!found) {
                                   spdlog::warn(
                                       "The stored state, with any drains and SLs, is lost: {}",
                                       found.error().message);
                                 } else if (found->state) {
                                   stored_ = *std::move(found);
                                 } else {
                                   spdlog::info("There is no stored state");
                                 }
                                 if (std::exchange(awaits_load_, false)) find_fabric();
                               });
}

void Failover::find_fabric() {
  awaits_load_ = is_loading_;
  if (awaits_load_) return;
  const Mirror& mirror = client_.mirror();
  if (stored_) {
    const bool reassigns = with_.fabric.context.options().lids.reassign_lids;
    if (reassigns) stored_->fitness = fail("reassign_lids is set");
    return start_from(*std::exchange(stored_, std::nullopt));
  }
  if (mirror.state && std::exchange(tried_mirror_, mirror.heard.ours) != mirror.heard.ours) {
    return start_from(recover_from(mirror, environment_.loop.now()));
  }
  with_.fabric.discovery.start();
}

void Failover::start_from(RecoveredState recovered) {
  if (recovered.is_salvaged) {
    spdlog::warn(
        "The end of the stored state is lost; check the drains, since the last may be too");
  }
  restore_link_policy(recovered, with_.fabric.link_policy);
  error_drains_ = recovered.state->error_drains;
  with_lanes_ = recovered.state->lanes.empty() ? nullptr : recovered.state;
  if (recovered.fitness) {
    answers_paths_ = false;
    warm_start_.emplace(environment_, with_.fabric, with_.election, std::move(recovered),
                        with_.books.lids(), wake_);
    return;
  }
  say_why_not(recovered.source, recovered.fitness.error());
  release_on_worker(environment_.workers, std::move(recovered.state));
  with_.fabric.discovery.start();
}

bool Failover::knows_fabric() {
  if (!warm_start_) {
    return !awaits_load_ && !with_.fabric.workload.busy_or_lagging(Purpose::kReading);
  }
  const std::optional<Result<>> verdict = warm_start_->verdict();
  if (!verdict && warm_start_->has_sound_paths()) answer_paths_early();
  if (!verdict || *verdict) return verdict.has_value();
  say_why_not(warm_start_->recovered().source, verdict->error());
  drop_warm_start();
  with_.election.look_again();
  return false;
}

// After a restart the hosts still ask at this port. Only writing needs the election.
void Failover::answer_paths_early() {
  if (registrations_ == nullptr || !warm_start_->recovered().is_stored()) return;
  if (std::exchange(answers_paths_, true)) return;
  const RoutesPtr& routes = warm_start_->routes();
  registrations_->answer_paths_from(std::make_shared<const SubnetView>(
      SubnetView{routes->topology, routes, with_.fabric.settings.options}));
}

void Failover::take_charge(Sweeper& sweeper) {
  sweeper_ = &sweeper;
  drop_keeper();
  keeper_.emplace(
      environment_.loop, environment_.workers,
      StateKeeper::Colleagues{with_.fabric, with_.views, environment_.journal.marks(), disk_,
                              server_, registrations_, acceptances_, error_drains_},
      sweeper);
  keeper_->follow();
  if (warm_start_) {
    resume(*warm_start_);
  } else {
    sweeper.planner().remember(with_lanes_);
  }
  client_.clear();
  drop_warm_start();
  kept_ = {};
}

void Failover::resume(const WarmStart& start) {
  const RecoveredState& recovered = start.recovered();
  doubted_ = recovered.doubted;
  const auto ask_everyone = [this] {
    spdlog::warn("Some registrations could not be restored, so every host must register again");
    doubted_.set();
    announcement_.start(with_.fabric.inventory.slots());
  };
  if (registrations_ != nullptr) {
    registrations_->restore({start.state().registrations, recovered.clocks, recovered.is_stored(),
                             sweeper_->term().guard(ask_everyone)});
  }
  with_.books.note_assignment();
  knows_tables_ = owes_read_back_ = static_cast<bool>(recovered.tables);
  owes_heap_ = true;
  has_read_hosts_ = start.has_read_hosts();
  if (knows_tables_) {
    sweeper_->resume(start.routes(), start.graph());
  } else {
    // The sweeper reads the tables and adopts them, as it would with no state.
    spdlog::warn("Reading every port and forwarding table, since {}",
                 recovered.tables.error().message);
    SubnetSettings& settings = with_.fabric.settings;
    settings.manager_lid = with_.fabric.inventory.local()->node().lid;
    settings.weft_masters.push_back(settings.manager_lid);
    with_.views.publish(start.routes(), /*is_provisional=*/true);
  }
  announcement_.start(with_.fabric.inventory.slots());
  spdlog::info("Serving from the {} state{}", recovered.source,
               doubted_.none() ? "" : "; hosts that it may be behind on will register again");
}

void Failover::announce(DeviceActor& device) {
  const Node& node = device.node();
  if (doubted_[node.lid.value() % Marks::kLidBuckets]) device.port_writer().ask_to_reregister();
  device.port_writer().announce_master();
  if (SwitchActor* each = as_switch(&device)) {
    // Its trap may have gone to the last master, or have come before the election.
    if (knows_tables_) return each->check_for_changes(Purpose::kReading);
    // That master may have cleared the flag, too.
    with_.fabric.inventory.set_complete(device, false);
    device.read_everything(Purpose::kReading);
  }
  if (!knows_tables_) device.node_reader().confirm_links(Purpose::kReading);
}

void Failover::stand_by() {
  drop_warm_start();
  watch_.follow_election();
}

// Open connections go on using these SLs, and no later term can read them from the fabric.
void Failover::keep_lanes_in_force() {
  const SubnetViewPtr view = with_.views.view().read();
  if (!view || !view->routes) return;
  release_on_worker(environment_.workers, std::exchange(with_lanes_, nullptr));
  if (!view->routes->lanes) return;
  auto state = std::make_shared<SubnetState>();
  state->topology = *view->routes->topology;
  store_routes(*view->routes, *state);
  with_lanes_ = std::move(state);
}

void Failover::end_term() {
  if (sweeper_ != nullptr) keep_lanes_in_force();
  sweeper_ = nullptr;
  awaits_load_ = owes_read_back_ = false;
  read_back_.stop();
  announcement_.stop();
  drop_warm_start();
  if (keeper_ && !keeper_->is_closed()) drop_keeper();
}

void Failover::drop_warm_start() {
  if (!warm_start_) return;
  warm_start_->stop();
  release_on_worker(environment_.workers, warm_start_->routes());
  SubnetStatePtr state = warm_start_->recovered().state;
  warm_start_.reset();
  release_heap(std::move(state));
}

// A state lies in a worker's heap, where the reactor's copies cannot take its place.
void Failover::release_heap(SubnetStatePtr last_use) {
  environment_.workers.submit(
      [state = std::move(last_use)]() mutable {
        state.reset();
        malloc_trim(0);
      },
      [] {});
}

void Failover::drop_keeper() {
  if (keeper_) keeper_->retire();
  keeper_.reset();
}

void Failover::advance() {
  watch_.follow_election();
  if (sweeper_ == nullptr || sweeper_->term().is_over()) return;
  keeper_->follow();
  if (with_lanes_ && sweeper_->has_swept()) {
    release_on_worker(environment_.workers, std::exchange(with_lanes_, nullptr));
  }
  if (sweeper_->has_swept() && std::exchange(owes_read_back_, false)) {
    read_back_.start(/*reads_hosts=*/!has_read_hosts_);
  }
  read_back_.advance();
  if (sweeper_->has_swept() && !read_back_.is_under_way() && std::exchange(owes_heap_, false)) {
    heap_timer_->fire_after(kTimeToLetGo);
  }
}

// One wrong block means that the state missed a sweep, so no repair may start from any of it.
void Failover::on_event(DeviceActor& device, const DeviceEvent& event) {
  if (event.kind != DeviceEvent::Kind::kTablesUnknown || !read_back_.is_reading_tables()) return;
  SwitchActor* each = as_switch(&device);
  if (each == nullptr || !each->lft().take_change() || !with_.election.is_in_charge()) return;
  spdlog::warn("Reading the whole fabric, since {} holds another forwarding table than was stored",
               device.label());
  with_.election.look_again();
}

void Failover::on_mirror_mad(const Mad& request, const MadAddress& from) {
  if (request.get(Mad::kMethod) == Method::kSet) return client_.on_notice(from);
  server_.answer(request, from);
}

void Failover::on_mirrored(const SubnetState& state, std::string frames, bool is_first) {
  // Whatever this manager stored as master is out of date, and the mirror is no state of its own.
  environment_.journal.marks().term = 0;
  disk_.write(std::move(frames), is_first);
  if (is_first) heap_timer_->fire_after(kTimeToLetGo);
  const bool keeps_own_lids = with_.fabric.context.options().lids.honor_guid2lid_file;
  if (state.lids != kept_.lids && !keeps_own_lids) with_.books.mirror_lids(state.lids);
  if (!state.neighbors->empty() &&
      (state.m_keys != kept_.m_keys || state.neighbors != kept_.neighbors)) {
    // Under the well-known sm_key anyone may have sent M_Keys, so this manager keeps its own.
    const auto copy = [keys = state.m_keys, neighbors = state.neighbors,
                       own = with_.fabric.settings.stored_keys,
                       is_trusted = is_secret(with_.fabric.context.options().keys.sm_key)] {
      return std::make_shared<const KeyBook>(
          KeyBook{keys->empty() || !is_trusted ? own->m_keys : *keys, *neighbors});
    };
    environment_.workers.compute(
        copy, [this, neighbors = state.neighbors, keys = state.m_keys](const auto& book) {
          if (neighbors == kept_.neighbors && keys == kept_.m_keys) with_.books.mirror_keys(book);
        });
  }
  if (state.acceptances != kept_.acceptances) {
    for (SubnetObserver* observer : with_.views.observers())
      observer->on_acceptances(state.acceptances);
  }
  kept_ = {.lids = state.lids,
           .neighbors = state.neighbors,
           .m_keys = state.m_keys,
           .acceptances = state.acceptances};
}

bool Failover::is_idle() const {
  return !warm_start_ && !awaits_load_ && !owes_read_back_ && !read_back_.is_under_way() &&
         !step_down_.is_under_way();
}

Result<> Failover::check_drains_are_stored() const {
  if (!keeper_ || !keeper_->has_encoded_drains() || !disk_.has_written_all()) {
    return fail("it is not on disk, so a restart would lose it; see weft status");
  }
  for (const StandbyMirror& standby : server_.standbys()) {
    if (standby.is_current) continue;
    return fail("standby {} has not mirrored it, so a takeover would lose it", standby.guid);
  }
  return {};
}

SubnetStatePtr Failover::mirrored_state() const {
  const Mirror& mirror = client_.mirror();
  const bool is_followed = mirror.state && mirror.term == mirror.state->summary.term &&
                           environment_.loop.now() < mirror.heard.ours + kOldestMirror;
  return is_followed && with_.election.followed_master() ? mirror.state : nullptr;
}

bool Failover::has_current_mirror() const {
  const Mirror& mirror = client_.mirror();
  if (!mirror.state) return false;
  const RecoveredState recovered = recover_from(mirror, environment_.loop.now());
  return recovered.fitness && recovered.tables;
}

}  // namespace weft
