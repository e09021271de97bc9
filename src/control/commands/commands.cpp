#include "weft/control/commands.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "control/commands/lookup.hpp"
#include "control/commands/questions.hpp"
#include "control/commands/sweep_history.hpp"
#include "weft/base/text.hpp"
#include "weft/state/subnet_state.hpp"

namespace weft {
namespace {

using Question = std::function<Result<std::string>(FabricKnowledge&, const ControlRequest&)>;

/// Runs on a worker, with the view after a sweep.
using AddToAnswer = std::function<void(const SubnetView&, Answer&)>;

constexpr std::chrono::seconds kLongestWaitForStorage{5};

constexpr const char* kFabricUnread =
    "the fabric has not been read yet; weft status shows the progress";

Result<ControlRequest> parse_control_request(std::string_view line) {
  try {
    const Answer request = Answer::parse(line);
    return ControlRequest{request.at("command"),
                          request.value("arguments", std::vector<std::string>{}),
                          request.value("flags", std::set<std::string>{})};
  } catch (const Answer::exception&) {
    return fail("a request is a JSON object with a command, and lists of arguments and flags");
  }
}

void add_rebalance_report(const RebalanceReport& report, bool dry_run, Answer& answer) {
  const auto figures = [](Balance balance) {
    return Answer{{"busiest_link", std::llround(balance.peak)},
                  {"shift_bandwidth", balance.shift_bandwidth}};
  };
  answer["dry_run"] = dry_run;
  answer["paths_moved"] = report.paths_moved;
  answer["lft_blocks"] = report.lft_blocks;
  answer["before"] = figures(report.before);
  answer["after"] = figures(report.after);
  answer["fresh"] = figures(report.fresh);
}

void add_reload_report(const ReloadReport& report, const Result<>& in_force, Answer& answer) {
  std::vector<std::string> failures;
  if (!report.unapplied.empty()) {
    failures.push_back(fmt::format("Reloaded, but these changes were not applied: {}",
                                   fmt::join(report.unapplied, ", ")));
  }
  if (!in_force) failures.push_back(in_force.error().message);
  answer["reloaded"] = true;
  answer["notices"] = report.notices;
  answer["unapplied"] = report.unapplied;
  answer["failure"] =
      failures.empty() ? Answer{} : Answer(fmt::format("{}", fmt::join(failures, "; ")));
}

struct NamedTarget {
  DrainTarget target;
  std::string label;
};

/// A drain or undrain that the switches have taken.
struct DrainRequest {
  /// Empty for an undrain.
  std::vector<DrainTarget> drained;
  DatedSweepPtr sweep;
  ControlReply reply;
  TimePoint deadline;
};

/// `arguments` are a switch and any of its ports.
Result<std::vector<NamedTarget>> find_drain_targets(const FabricKnowledge& knowledge,
                                                    const std::vector<std::string>& arguments,
                                                    const std::vector<DrainTarget>& drained) {
  if (!knowledge.view()) return Error{kFabricUnread};
  // A switch that was drained may be gone for good.
  const Guid typed{parse_unsigned(arguments.front(), 16).value_or(0)};
  const auto found = std::ranges::count(drained, typed, &DrainTarget::switch_guid) != 0
                         ? Selection{{{typed}}}
                         : find_switch(knowledge, arguments.front());
  if (!found) return found.error();
  const Guid guid = found->nodes.front().port_guid;
  std::set<PortNum> ports;
  if (found->port) ports.insert(*found->port);
  for (const std::string& word : std::span{arguments}.subspan(1)) {
    const auto port = parse_port(word);
    if (!port) return port.error();
    ports.insert(*port);
  }
  const FabricRecord& record = knowledge.record();
  const Options& options = *knowledge.view()->options;
  const auto known = record.nodes.find(guid);
  const Guid node_guid = known != record.nodes.end() ? known->second.node_guid : guid;
  if (ports.empty()) return std::vector{NamedTarget{{node_guid}, record.label(options, guid)}};
  std::vector<NamedTarget> targets;
  for (const PortNum port : ports) {
    const KnownPort* link = record.find({guid, port});
    // A link that is down or flapping can be drained, so that it gets no traffic on its return.
    const auto peer =
        link != nullptr ? record.nodes.find(link->peer.port_guid) : record.nodes.end();
    if ((peer == record.nodes.end() || !peer->second.is_switch) &&
        std::ranges::count(drained, DrainTarget{node_guid, port}) == 0) {
      return fail("{} has no link to another switch", record.label(options, CableEnd{guid, port}));
    }
    targets.push_back({{node_guid, port},
                       link != nullptr && link->is_up
                           ? record.label(options, Cable{{guid, port}, link->peer})
                           : record.label(options, CableEnd{guid, port})});
  }
  return targets;
}

}  // namespace

class ControlCommands::State {
 public:
  State(EventLoop& loop, Workers& workers, SubnetManager& manager, FabricMonitor& monitor,
        DaemonHooks daemon)
      : loop_{loop},
        workers_{workers},
        manager_{manager},
        monitor_{monitor},
        daemon_{std::move(daemon)},
        sweeps_{loop, workers, manager} {}

  Result<> handle(const ControlRequest& request, const ControlReply& reply) {
    const auto is = [&](std::string_view command, std::size_t fewest, std::size_t most) {
      return request.command == command && request.arguments.size() >= fewest &&
             request.arguments.size() <= most;
    };
    if (is("status", 0, 0)) return status(reply);
    if (is("events", 2, 2)) return events(request, reply);
    if (is("links", 0, 1)) return ask(links_answer, request, reply);
    if (is("who", 1, 1)) return ask(who_answer, request, reply);
    if (is("path", 2, 2)) return ask(path_answer, request, reply);
    if (is("partitions", 0, 1)) return partitions(request, reply);
    if (is("topo", 1, 1)) return ask(topo_answer, request, reply);
    if (is("accept", 0, 1)) return accept(request, reply);
    if (is("reload", 0, 0)) return reload(reply);
    if (is("plan", 1, 1)) return plan(request.arguments[0], reply);
    if (is("resweep", 0, 0)) return resweep(reply);
    if (is("rebalance", 0, 0)) return rebalance(request.flags.contains("dry-run"), reply);
    if (is("drain", 1, kNoPort.value()) || is("undrain", 1, kNoPort.value()))
      return drain(request, reply);
    if (!is("sweeps", 0, 0) && !is("follow", 0, 0))
      return fail("no command \"{}\" takes {} arguments", printable(request.command),
                  request.arguments.size());
    sweeps_.list(reply, request.command == "follow");
    return {};
  }

 private:
  Result<> ask(Question question, const ControlRequest& request, const ControlReply& reply) {
    if (!monitor_.sees_fabric()) {
      return fail(
          "this manager gets no traps and mirrors no master, so it cannot follow the fabric; ask "
          "the master, or run weftsm --observe");
    }
    const auto answer = std::make_shared<std::string>();
    monitor_.consult(
        [question = std::move(question), request, answer](FabricKnowledge& knowledge) {
          auto given = knowledge.view() ? question(knowledge, request) : Error{kFabricUnread};
          *answer = given ? std::move(*given) : error_answer(given.error().message);
        },
        [answer, reply] { reply(std::move(*answer)); });
    return {};
  }

  Result<> partitions(const ControlRequest& request, const ControlReply& reply) {
    return ask(
        [faults = manager_.pkey_faults()](FabricKnowledge& knowledge, const ControlRequest& asked) {
          return partitions_answer(knowledge, asked, faults);
        },
        request, reply);
  }

  Result<> status(const ControlReply& reply) {
    monitor_.consult(
        [](FabricKnowledge&) {},
        [this, reply] {
          StatusFacts facts{daemon_.facts(),    manager_.view().read(), manager_.state(),
                            manager_.is_idle(), loop_.now() - born_,    manager_.counters(),
                            manager_.drained(), sweeps_.last()};
          facts.fabric = monitor_.view();
          if (facts.state != SmState::kMaster) facts.drained = mirrored_drains();
          facts.mirrors = manager_.standby_mirrors();
          facts.has_current_mirror = manager_.has_current_mirror();
          facts.problems = monitor_.problems(std::move(facts.daemon.problems));
          facts.progress = manager_.progress();
          facts.unprepared = manager_.unprepared_switches();
          workers_.compute([facts = std::move(facts)] { return status_answer(facts); }, reply);
        });
    return {};
  }

  std::vector<DrainTarget> mirrored_drains() const {
    const SubnetStatePtr state = manager_.mirrored_state();
    if (!state) return {};
    std::vector<DrainTarget> targets;
    for (const auto& [guid, port] : state->summary.drains)
      targets.push_back({guid, port != kNoPort ? std::optional{port} : std::nullopt});
    return targets;
  }

  /// The arguments are the earliest time in Unix seconds, and the most events to list.
  Result<> events(const ControlRequest& request, const ControlReply& reply) {
    const auto since = parse_unsigned(request.arguments[0], 10);
    const auto most = parse_unsigned(request.arguments[1], 10);
    if (!since || !most || *since >> 33 != 0) return fail("events takes a time and a count");
    const auto lines = std::make_shared<std::string>();
    monitor_.consult(
        [=](FabricKnowledge& knowledge) {
          *lines = knowledge.events.lines(WallTime{std::chrono::seconds{*since}}, *most) +
                   as_line({{"end", true}});
        },
        [this, lines, reply, follows = request.flags.contains("follow")] {
          if (reply(std::move(*lines)) && follows) monitor_.follow(reply);
        });
    return {};
  }

  Result<> check_is_master() const {
    const SubnetViewPtr view = manager_.view().read();
    if (view && view->is_master()) return {};
    return fail("this manager is not master; weft status names the others");
  }

  void answer_when_settled(const ControlReply& reply, AddToAnswer more = {}) {
    sweeps_.when_settled([this, reply, more = std::move(more)](const DatedSweepPtr& sweep) {
      answer_after(sweep, reply, more);
    });
  }

  void answer_after(const DatedSweepPtr& sweep, const ControlReply& reply, AddToAnswer more) {
    const SubnetViewPtr view = manager_.view().read();
    if (!view->is_master()) return void(reply(error_answer("this manager is no longer master")));
    workers_.compute(
        [view, sweep, more = std::move(more)] {
          if (more && !view->routes)
            return error_answer("the fabric could not be routed; see weft status");
          Answer answer{{"sweep", sweep ? sweep_fields(*sweep) : Answer{}}};
          if (more) more(*view, answer);
          return as_line(answer);
        },
        reply);
  }

  /// On a standby, the master's acceptances would soon take the place of its own.
  Result<> accept(const ControlRequest& request, const ControlReply& reply) {
    if (manager_.state() == SmState::kStandby) return check_is_master();
    return ask(accept_answer, request, reply);
  }

  Result<> resweep(const ControlReply& reply) {
    if (auto allowed = check_is_master(); !allowed) return allowed;
    manager_.resweep();
    answer_when_settled(reply);
    return {};
  }

  Result<> plan(const std::string& file, const ControlReply& reply) {
    if (auto allowed = check_is_master(); !allowed) return allowed;
    daemon_.plan(file, [reply](const Result<std::string>& answer) {
      reply(answer ? *answer : error_answer(answer.error().message));
    });
    return {};
  }

  Result<> rebalance(bool dry_run, const ControlReply& reply) {
    if (auto allowed = check_is_master(); !allowed) return allowed;
    manager_.rebalance(dry_run, [=, this](const Result<RebalanceReport>& report) {
      if (!report) return void(reply(error_answer(report.error().message)));
      const auto add = [dry_run, report = *report](const SubnetView&, Answer& answer) {
        add_rebalance_report(report, dry_run, answer);
      };
      dry_run || report->lft_blocks == 0 ? answer_after({}, reply, add)
                                         : answer_when_settled(reply, add);
    });
    return {};
  }

  Result<> reload(const ControlReply& reply) {
    daemon_.reload([this, reply](const Result<ReloadReport>& loaded) {
      if (!loaded)
        return void(reply(as_line({{"reloaded", false}, {"failure", loaded.error().message}})));
      if (!check_is_master()) {
        Answer answer;
        add_reload_report(*loaded, {}, answer);
        return void(reply(as_line(answer)));
      }
      sweeps_.when_settled([this, reply, report = *loaded,
                            before = manager_.problems()](const DatedSweepPtr& sweep) {
        std::vector<std::string> faults = manager_.problems();
        const std::set<std::string_view> known{before.begin(), before.end()};
        std::erase_if(faults, [&](const std::string& problem) { return known.contains(problem); });
        // Keys that were refused at an earlier reload are no more in force now.
        if (faults.empty()) faults = manager_.pkey_faults().problems;
        answer_after(sweep, reply, [faults, report](const SubnetView& view, Answer& answer) {
          add_reload_report(
              report, faults.empty() ? check_partition_keys(view) : Error{faults.front()}, answer);
        });
      });
    });
    return {};
  }

  Result<> drain(const ControlRequest& request, const ControlReply& reply) {
    if (auto allowed = check_is_master(); !allowed) return allowed;
    const auto targets = std::make_shared<Result<std::vector<NamedTarget>>>();
    monitor_.consult(
        [targets, request, known = manager_.drained()](FabricKnowledge& knowledge) {
          *targets = find_drain_targets(knowledge, request.arguments, known);
        },
        [this, targets, reply, drains = request.command == "drain"] {
          const Result<> outcome = *targets ? set_drained(**targets, drains) : targets->error();
          if (!outcome) return void(reply(error_answer(outcome.error().message)));
          std::vector<DrainTarget> drained;
          for (const NamedTarget& each : **targets) {
            if (drains) drained.push_back(each.target);
          }
          sweeps_.when_settled([this, reply, drained](const DatedSweepPtr& sweep) {
            unstored_.push_back({drained, sweep, reply, loop_.now() + kLongestWaitForStorage});
            answer_stored_drains();
          });
        });
    return {};
  }

  // The operator may stop this manager, or the switch, as soon as the command returns.
  void answer_stored_drains() {
    const Result<> stored = manager_.check_drains_are_stored();
    for (DrainRequest& each : std::exchange(unstored_, {})) {
      if (!stored && loop_.now() < each.deadline && check_is_master()) {
        unstored_.push_back(std::move(each));
        continue;
      }
      answer_after(each.sweep, each.reply,
                   [stored, drained = each.drained](const SubnetView& view, Answer& answer) {
                     if (!drained.empty()) add_drain_outcome(view, drained, answer);
                     answer["failure"] =
                         stored ? Answer{}
                                : Answer("The change is in force, but " + stored.error().message);
                   });
    }
    if (!unstored_.empty()) storage_timer_->fire_after(std::chrono::milliseconds{2});
  }

  /// All of them or, if one cannot be, none.
  Result<> set_drained(const std::vector<NamedTarget>& targets, bool drains) {
    const std::vector<DrainTarget> before = manager_.drained();
    const auto was_drained = [&](const NamedTarget& each) {
      return std::ranges::count(before, each.target) != 0;
    };
    for (const NamedTarget& each : targets) {
      if (monitor_.end_own_drain(each.target) && !drains) continue;
      Result<> outcome = manager_.set_drained(each.target, drains);
      if (outcome) continue;
      for (const NamedTarget* done = targets.data(); done != &each; ++done)
        static_cast<void>(manager_.set_drained(done->target, was_drained(*done)));
      return outcome;
    }
    for (const NamedTarget& each : targets) {
      const std::string text =
          fmt::format("{} {} on request", drains ? "Drained" : "Undrained", each.label);
      spdlog::info("{}", text);
      monitor_.note(drains ? "drain" : "undrain", text,
                    {{each.target.switch_guid, each.target.port.value_or(kManagementPort)}});
    }
    return {};
  }

  EventLoop& loop_;
  Workers& workers_;
  SubnetManager& manager_;
  FabricMonitor& monitor_;
  DaemonHooks daemon_;
  SweepHistory sweeps_;
  TimePoint born_ = loop_.now();
  std::vector<DrainRequest> unstored_;
  std::unique_ptr<Timer> storage_timer_ = loop_.make_timer([this] { answer_stored_drains(); });
};

ControlCommands::ControlCommands(EventLoop& loop, Workers& workers, SubnetManager& manager,
                                 FabricMonitor& monitor, DaemonHooks daemon)
    : state_{std::make_unique<State>(loop, workers, manager, monitor, std::move(daemon))} {}

ControlCommands::~ControlCommands() = default;

void ControlCommands::handle(std::string_view request, const ControlReply& reply) {
  const auto parsed = parse_control_request(request);
  const Result<> outcome = parsed ? state_->handle(*parsed, reply) : parsed.error();
  if (!outcome) reply(error_answer(outcome.error().message));
}

}  // namespace weft
