#include <algorithm>
#include <memory>

#include "daemon_link.hpp"

namespace weft::cli {
namespace {

constexpr std::chrono::seconds kLongestSweep{600};

std::string describe_node(const Json& node) {
  return fmt::format("\"{}\" ({})", plain(node.at("name")), plain(node.at("guid")));
}

std::string describe_drained(const Json& target) {
  return describe_node(target) +
         (target.at("port").is_null() ? "" : " port " + plain(target["port"]));
}

void print_status(const Json& status) {
  const auto row = [](std::string_view title, const std::string& text) {
    fmt::print("{:12}{}\n", title, text);
  };
  row("State",
      fmt::format("{}{}, priority {}", plain(status.at("state")),
                  status.at("sweeping") ? ", sweeping" : "", plain(status.at("priority"))));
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
  row("Ports", fmt::format("{} without a link, {} with one and not Active", count("ports_down"),
                           count("ports_inactive")));
  if (!status.at("last_sweep").is_null()) row("Last sweep", describe_sweep(status["last_sweep"]));
  // A daemon that has run since before an upgrade does not say.
  if (const Json longest = status.value("longest_handler_ms", Json{}); !longest.is_null()) {
    row("Reactor", fmt::format("held for at most {} ms, or {} ms of processor time",
                               plain(longest.at("elapsed")), plain(longest.at("processor"))));
  }
  for (const Json& other : status.at("other_managers")) {
    row("Other SM", fmt::format("{}: {}, priority {}", describe_node(other),
                                plain(other.at("state")), plain(other.at("priority"))));
  }
  for (const Json& target : status.at("drained")) row("Drained", describe_drained(target));
  for (const Json& problem : status.at("problems")) row("Problem", plain(problem));
  if (status["problems"].empty()) row("Problems", "none");
}

void print_path(const Json& path) {
  if (!path.at("reachable")) return fmt::print("No path: {}\n", plain(path.at("reason")));
  fmt::print("{:>4} {:>4} {:>6} {:>6}  Node\n", "In", "Out", "Gb/s", "LID");
  for (const Json& node : path.at("nodes")) {
    const auto port = [&node](const char* way) {
      return node.at(way).is_null() ? "" : plain(node[way]);
    };
    const std::string rate =
        node.contains("out_mbps") ? fmt::format("{:g}", node["out_mbps"].get<double>() / 1000) : "";
    fmt::print("{:>4} {:>4} {:>6} {:>6}  {}\n", port("in_port"), port("out_port"), rate,
               plain(node.at("lid")), describe_node(node));
  }
  fmt::print("{} links to LID {}; the routing engine gives it SL {}\n", plain(path.at("links")),
             plain(path.at("destination_lid")), plain(path.at("engine_sl")));
  if (const Json fewest = path.value("fewest_links", Json{});
      fewest.is_number() && fewest < path["links"]) {
    fmt::print("The shortest way has {} links\n", plain(fewest));
  }
}

void print_settled(const Json& answer) {
  const Json& sweep = answer.at("sweep");
  fmt::print("{}\n", sweep.is_null() ? "Nothing had to change" : "Sweep " + describe_sweep(sweep));
  if (!answer.contains("drained")) return;
  const std::string target = describe_drained(answer["drained"]);
  if (answer.at("lids_still_routed") == 0) return fmt::print("{} is drained\n", target);
  fmt::print("{} is still on the way to {} LIDs that have no other\n", target,
             plain(answer["lids_still_routed"]));
}

bool tells_of_fault(const Json& answer) {
  const Json sweep = answer.value("sweep", Json{});
  return !answer.value("reachable", true) || answer.value("lids_still_routed", 0) != 0 ||
         (!sweep.is_null() && !sweep.at("succeeded"));
}

/// A command that is one question and one answer. Its `arguments` hold no values yet.
Command question_command(const std::string& name, std::string summary,
                         std::vector<Argument> arguments, void (*print)(const Json&)) {
  struct State {
    DaemonLink link;
    std::vector<std::string> words;
    /// A list, so that an empty word, as from an unset shell variable, differs from none.
    std::vector<std::string> optional_words;
  };
  const auto state = std::make_shared<State>();
  state->words.resize(1 +
                      static_cast<std::size_t>(std::count_if(arguments.begin(), arguments.end(),
                                                             std::mem_fn(&Argument::required))));
  state->words.front() = name;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index].required) {
      arguments[index].value = &state->words[index + 1];
    } else {
      arguments[index].value = &state->optional_words;
    }
  }
  return {name, std::move(summary), state->link.arguments(std::move(arguments)),
          [state, print](bool json) -> Result<int> {
            state->words.insert(state->words.end(), state->optional_words.begin(),
                                state->optional_words.end());
            const auto answer = print == print_settled
                                    ? state->link.ask(state->words, kLongestSweep)
                                    : state->link.ask(state->words);
            if (!answer) return answer.error();
            (json ? print_json : print)(*answer);
            return tells_of_fault(*answer) ? kFoundFault : 0;
          }};
}

std::vector<Argument> drain_arguments() {
  return {{.name = "SWITCH", .help = "A name, GUID or LID", .required = true},
          {.name = "PORT", .help = "Only the link at this port"}};
}

}  // namespace

Command status_command() {
  return question_command("status", "Show a running weftsm's state, fabric and open problems", {},
                          print_status);
}

Command path_command() {
  return question_command("path", "Show the path between two ports in the tables in force",
                          {{.name = "FROM", .help = "A name, GUID or LID", .required = true},
                           {.name = "TO", .help = "A name, GUID or LID", .required = true}},
                          print_path);
}

Command resweep_command() {
  return question_command("resweep", "Read the whole fabric again, and wait for the result", {},
                          print_settled);
}

Command drain_command() {
  return question_command("drain", "Move traffic off a switch or one of its links",
                          drain_arguments(), print_settled);
}

Command undrain_command() {
  return question_command("undrain", "Let traffic back onto a drained switch or link",
                          drain_arguments(), print_settled);
}

}  // namespace weft::cli
