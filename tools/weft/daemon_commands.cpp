// The commands about the manager itself, and those that make it act.

#include "daemon_link.hpp"

namespace weft::cli {
namespace {

std::string describe_drained(const Json& target) {
  return describe_node(target) +
         (target.at("port").is_null() ? "" : " port " + plain(target["port"]));
}

std::string describe_mirror(const Json& manager) {
  const Json mirror = manager.value("mirror", Json{});
  if (mirror.is_null()) return ", no mirror";
  if (mirror.at("current").get<bool>()) return ", mirror current";
  return fmt::format(", mirror {} bytes and {} ms behind", plain(mirror.at("bytes_behind")),
                     plain(mirror.at("lag_ms")));
}

void print_status(const Json& status) {
  const auto row = [](std::string_view title, const std::string& text) {
    fmt::print("{:12}{}\n", title, text);
  };
  row("State",
      fmt::format("{}{}, priority {}", plain(status.at("state")),
                  status.at("sweeping") ? ", sweeping" : "", plain(status.at("priority"))));
  if (const Json progress = status.value("progress", Json{}); !progress.is_null()) {
    row("Progress",
        fmt::format("{}: {} switches and {} hosts found, {} table blocks written so far",
                    plain(progress.at("phase")), plain(progress.at("switches_found")),
                    plain(progress.at("hosts_found")), plain(status.at("smps").at("lft_blocks"))));
  }
  row("Port", plain(status.at("port")));
  row("Daemon", fmt::format("version {}, up {} s, {}", plain(status.at("version")),
                            plain(status.at("uptime_s")),
                            status.at("config_file").is_null() ? "no configuration file"
                                                               : plain(status["config_file"])));
  if (const Json& engine = status.at("engine"); !engine.is_null()) {
    row("Engine", fmt::format("{} ({}), {} lane(s)", plain(engine.at("name")),
                              plain(engine.at("why")), plain(engine.at("lanes"))));
    for (const Json& reason : engine.at("fallbacks")) row("", plain(reason));
  }
  const auto count = [&status](const char* name) { return plain(status.at("counts").at(name)); };
  row("Fabric",
      fmt::format("{} switches, {} hosts, {} links ({} avoided), {} LIDs", count("switches"),
                  count("hosts"), count("links"), count("links_avoided"), count("lids")));
  if (status.at("counts").value("links_waiting", 0) != 0) {
    row("Waiting",
        count("links_waiting") + " links get new lanes, MTUs or rates when they next come up");
  }
  row("Ports", fmt::format("{} without a link, {} with one and not Active", count("ports_down"),
                           count("ports_inactive")));
  if (const Json rebuild = status.value("path_rebuild", Json{}); !rebuild.is_null()) {
    const std::size_t ready = rebuild.at("ready");
    row("Rebuild",
        fmt::format("{} of {} switches ready", ready, ready + rebuild.at("not_ready").size()));
    for (const Json& each : rebuild["not_ready"])
      row("", plain(each.at("label")) + ' ' + plain(each.at("reason")));
  }
  if (!status.at("last_sweep").is_null()) row("Last sweep", describe_sweep(status["last_sweep"]));
  // A daemon that has run since before an upgrade does not say.
  if (const Json longest = status.value("longest_handler_ms", Json{}); !longest.is_null()) {
    row("Reactor", fmt::format("held for at most {} ms, or {} ms of processor time",
                               plain(longest.at("elapsed")), plain(longest.at("processor"))));
  }
  for (const Json& other : status.at("other_managers")) {
    row("Other SM", fmt::format("{}: {}, priority {}{}", describe_node(other),
                                plain(other.at("state")), plain(other.at("priority")),
                                status.at("state") == "master" ? describe_mirror(other) : ""));
  }
  if (const Json current = status.value("mirror_current", Json{}); !current.is_null()) {
    row("Mirror",
        current.get<bool>() ? "current" : "not current; a takeover would read the whole fabric");
  }
  for (const Json& target : status.at("drained")) row("Drained", describe_drained(target));
  const Json& problems = status.at("problems");
  for (const Json& problem : problems) row("Problem", plain(problem));
  if (const std::size_t all = status.value("problem_count", 0U); all > problems.size())
    row("Problems", fmt::format("{} more; weft links --bad lists them", all - problems.size()));
  if (problems.empty()) row("Problems", "none");
}

void print_settled(const Json& answer) {
  const Json& sweep = answer.at("sweep");
  fmt::print("{}\n", sweep.is_null() ? "Nothing had to change" : "Sweep " + describe_sweep(sweep));
}

void print_drain(const Json& answer) {
  print_settled(answer);
  for (const Json& target : answer.value("targets", Json::array())) {
    if (target.at("lids_still_routed") == 0) {
      fmt::print("{} is drained\n", describe_drained(target));
    } else {
      fmt::print("{} is still on the way to {} LIDs that have no other\n", describe_drained(target),
                 plain(target["lids_still_routed"]));
    }
  }
  if (answer.value("lids_still_routed", 0) != 0)
    fmt::print("The drain is in force for all other traffic, until weft undrain ends it\n");
  if (const Json failure = answer.value("failure", Json{}); !failure.is_null())
    fmt::print(stderr, "{}\n", plain(failure));
}

void print_reload(const Json& answer) {
  for (const Json& notice : answer.value("notices", Json::array()))
    fmt::print(stderr, "{}\n", plain(notice));
  if (answer.contains("sweep")) print_settled(answer);
  if (!answer.at("failure").is_null()) return fmt::print(stderr, "{}\n", plain(answer["failure"]));
  fmt::print("Reloaded{}\n",
             answer.contains("sweep") ? "" : "; this manager is not master, so it writes nothing");
}

bool has_not_settled(const Json& answer) {
  const Json sweep = answer.value("sweep", Json{});
  return answer.value("lids_still_routed", 0) != 0 || !answer.value("failure", Json{}).is_null() ||
         (!sweep.is_null() && !sweep.at("succeeded"));
}

void print_accepted(const Json& answer) {
  for (const Json& text : answer.at("accepted")) fmt::print("Accepted: {}\n", plain(text));
  for (const Json& text : answer.at("still_open"))
    fmt::print("Cannot be accepted: {}\n", plain(text));
  if (answer["accepted"].empty() && answer["still_open"].empty()) fmt::print("Nothing to accept\n");
}

std::vector<Argument> drain_arguments() {
  return {{.name = "SWITCH", .help = "A name, GUID or LID", .required = true},
          {.name = "PORT", .help = "Only the links at these ports"}};
}

void print_rebalancing(const Json& answer) {
  fmt::print("{:<8}{:>32}{:>18}\n", "", "busiest link, pairs per 100 Gb/s", "shift bandwidth");
  for (const char* tables : {"before", "after", "fresh"}) {
    fmt::print("{:<8}{:>32}{:>18.3f}\n", tables, plain(answer.at(tables).at("busiest_link")),
               answer.at(tables).at("shift_bandwidth").get<double>());
  }
  if (answer.at("lft_blocks") == 0)
    return fmt::print("The routes are as good as fresh ones; nothing moves.\n");
  fmt::print("{} paths {} moved, in {} LFT blocks.\n", plain(answer.at("paths_moved")),
             answer.at("dry_run") ? "would be" : "were", plain(answer.at("lft_blocks")));
  if (!answer.at("sweep").is_null()) print_settled(answer);
}

}  // namespace

Command status_command() {
  return question_command({"status",
                           "Show a running weftsm's state, fabric and open problems",
                           {},
                           print_status,
                           [](const Json& status) { return !status.at("problems").empty(); }});
}

Command resweep_command() {
  return question_command({"resweep",
                           "Read the whole fabric again, and wait for the result",
                           {},
                           print_settled,
                           has_not_settled,
                           true});
}

Command reload_command() {
  return question_command({"reload",
                           "Read the daemon's files again, and wait until they are in force",
                           {},
                           print_reload,
                           has_not_settled,
                           true});
}

Command drain_command() {
  return question_command({"drain", "Move traffic off a switch or some of its links",
                           drain_arguments(), print_drain, has_not_settled, true});
}

Command undrain_command() {
  return question_command({"undrain", "Let traffic back onto a drained switch or links",
                           drain_arguments(), print_drain, has_not_settled, true});
}

Command rebalance_command() {
  return question_command({"rebalance",
                           "Move the fewest paths that make the routes as good as fresh ones",
                           {{.name = "--dry-run", .help = "Only say what would move"}},
                           print_rebalancing,
                           has_not_settled,
                           true});
}

Command accept_command() {
  return question_command({"accept",
                           "Take missing, moved or slow links and switches for the new normal",
                           {{.name = "NODE", .help = "Only those at this NODE or NODE:PORT"}},
                           print_accepted,
                           [](const Json& answer) { return !answer.at("still_open").empty(); }});
}

}  // namespace weft::cli
