// The commands that ask a running weftsm about its fabric.

#include <fmt/chrono.h>

#include <cstdio>

#include "daemon_link.hpp"

namespace weft::cli {
namespace {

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
  const Json& level = path.at("engine_sl");
  fmt::print("{} links to LID {}{}\n", plain(path.at("links")), plain(path.at("destination_lid")),
             level.is_null() ? "" : "; the routing engine gives it SL " + plain(level));
  if (const Json fewest = path.value("fewest_links", Json{});
      fewest.is_number() && fewest < path["links"]) {
    fmt::print("The shortest way has {} links\n", plain(fewest));
  }
}

void print_paths(const Json& answer) {
  if (!answer.contains("paths")) return print_path(answer);
  for (const Json& path : answer["paths"]) {
    fmt::print("{}From {} to {}\n", &path == &answer["paths"].front() ? "" : "\n",
               describe_node(path.at("from")), describe_node(path.at("to")));
    print_path(path);
  }
}

/// Only the list goes to standard output, so that it can be handed to scontrol.
void print_who(const Json& answer) {
  if (const Json& failed = answer.at("failed_unix_us"); !failed.is_null()) {
    fmt::print(stderr, "As it was when it failed, at {:%Y-%m-%d %H:%M:%S}\n",
               fmt::localtime(failed.get<std::time_t>() / 1'000'000));
  }
  if (const Json& unnamed = answer.at("unnamed"); !unnamed.empty()) {
    fmt::print(stderr, "Left out: {} adapters without a usable host name, such as {}\n",
               unnamed.size(), describe_node(unnamed.front()));
  }
  fmt::print("{}\n", plain(answer.at("hostlist")));
}

void print_partitions(const Json& answer) {
  constexpr std::string_view kRow = "{:7}{:>7}{:>9}{:>8}{:>13}  {}\n";
  fmt::print(kRow, "P_Key", "Full", "Limited", "Absent", "Lacking key", "Name");
  for (const Json& partition : answer.at("partitions")) {
    const auto cell = [&partition](const char* key) { return plain(partition.at(key)); };
    fmt::print(kRow, cell("pkey"), cell("full"), cell("limited"), cell("absent"),
               cell("lacking_key"), cell("name"));
    if (const int keeping = partition.value("keeping_key", 0); keeping != 0)
      fmt::print("  {} port(s) that are not members still hold this key\n", keeping);
    if (!partition.contains("members")) continue;
    for (const Json& member : partition["members"]) {
      fmt::print("  {}  {:9}{:11}{}\n", plain(member.at("guid")), plain(member.at("membership")),
                 plain(member.at("state")), plain(member.at("name")));
    }
  }
}

}  // namespace

Command path_command() {
  return question_command(
      {"path",
       "Show the path between two ports in the tables in force, or why there is none",
       {{.name = "FROM", .help = "A name, GUID or LID", .required = true},
        {.name = "TO", .help = "A name, GUID or LID", .required = true}},
       print_paths,
       [](const Json& answer) { return !answer.at("reachable"); }});
}

Command who_command() {
  return question_command(
      {"who",
       "List the hosts whose traffic crosses a switch or link, for Slurm",
       {{.name = "SWITCH",
         .help = "A name, GUID or LID, with :PORT for one link",
         .required = true},
        {.name = "--all", .help = "Both ends of each path, not only the nearer"}},
       print_who});
}

Command partitions_command() {
  return question_command({"partitions",
                           "List the partitions, or the members of one",
                           {{.name = "NAME", .help = "A partition's name or P_Key"}},
                           print_partitions});
}

Command links_command() {
  struct Request {
    DaemonLink link;
    std::vector<std::string> words;
    bool only_bad = false;
  };
  const auto request = std::make_shared<Request>();
  return {"links", "List the links with their rates, errors, loads and flaps",
          request->link.arguments(
              {{"NODE", &request->words, "Only those at this NODE or NODE:PORT"},
               {"--bad", &request->only_bad, "Only the bad ones; exit 1 if there are any"}}),
          [request](bool json) -> Result<int> {
            if (json) request->link.flags.emplace_back("json");
            if (request->only_bad) request->link.flags.emplace_back("bad");
            request->words.insert(request->words.begin(), "links");
            const auto answer = request->link.fetch(request->words);
            if (!answer) return answer.error();
            print_text(answer->text);
            return answer->tells_of_fault ? kFoundFault : 0;
          }};
}

}  // namespace weft::cli
