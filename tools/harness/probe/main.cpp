// Runs under ibsim's preload on behalf of the harness, which cannot attach to a fabric itself.
//
//   weft_probe tables   read the topology and the forwarding tables
//   weft_probe lanes    the same, and ask the SA for each path's service level
//   weft_probe queries  time a list of path queries
//   weft_probe watch    print the time of each answer from the SA, until killed
//   weft_probe follow   the same, and follow the SA to another port
#include <chrono>
#include <fstream>

#include "harness/probe/path_client.hpp"
#include "harness/probe_files.hpp"
#include "live/live_fabric.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::harness {
namespace {

// A topology file cannot say what state a port is in, so that is judged here.
std::string port_faults(const Topology& topology, const std::vector<std::string>& problems) {
  std::string faults;
  for (const std::string& problem : problems) faults += problem + '\n';
  std::vector<std::string> inactive;
  topology.for_each_node([&](NodeRef, const Node& node) {
    for (std::size_t position = 0; position < node.ports.size(); ++position) {
      const Port& port = node.ports[position];
      if (!port.peer || port.info.state() == PortState::kActive) continue;
      inactive.push_back(fmt::format("{} port {}", node.label(), node.number_of(position)));
    }
  });
  if (inactive.empty()) return faults;
  return fmt::format("{}{} ports are not Active, such as {}\n", faults, inactive.size(),
                     inactive[0]);
}

Result<> write_survey(bool with_lanes) {
  std::vector<std::string> problems;
  const Result<Routes> routes = live::read_live_routes({.ask_sa = with_lanes}, problems);
  if (!routes) return routes.error();
  const Topology& topology = *routes->topology;
  auto levels = routes->lanes ? routes->lanes->service_levels : LaneMap{}.service_levels;
  levels.resize(topology.switches.size());

  std::ofstream tables{probe_files::kTables, std::ios::binary};
  const auto put = [&](const void* bytes, std::size_t size) {
    tables.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size));
  };
  for (SwitchIndex index = 0; index < topology.switches.size(); ++index) {
    if (!topology.switches[index]) continue;
    const Lft& lft = routes->lfts[index];
    const probe_files::TableHeading heading{topology.switches[index]->port_guid(),
                                            static_cast<std::uint32_t>(lft.block_count()),
                                            static_cast<std::uint32_t>(levels[index].size())};
    put(&heading, sizeof heading);
    for (std::size_t block = 0; block < heading.blocks; ++block) {
      put(lft.block(block).data(), kLidsPerBlock);
    }
    put(levels[index].data(), levels[index].size());
  }
  const bool written =
      tables.flush() &&
      std::ofstream{probe_files::kTopology} << format_topology(topology) << std::flush &&
      std::ofstream{probe_files::kFaults} << port_faults(topology, problems) << std::flush;
  if (!written) return Error{"cannot write the survey; is the disk full?"};
  return {};
}

Result<> time_queries() {
  std::vector<Lid> targets;
  std::ifstream list{probe_files::kQueries};
  for (unsigned lid = 0; list >> lid;) targets.emplace_back(lid);
  const auto start = std::chrono::steady_clock::now();
  if (Result<> answered = ask_for_paths(targets); !answered) return answered;
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
  std::ofstream{probe_files::kQueryTime} << took.count();
  return {};
}

}  // namespace
}  // namespace weft::harness

int main(int count, char** words) {
  using namespace weft::harness;
  const std::string_view job = count == 2 ? words[1] : "";
  weft::Result<> done = weft::Error{"usage: weft_probe tables|lanes|queries|watch|follow"};
  if (job == "tables" || job == "lanes") done = write_survey(job == "lanes");
  if (job == "queries") done = time_queries();
  if (job == "watch" || job == "follow") done = watch_sa(job == "follow");
  if (!done) fmt::print(stderr, "{}\n", done.error().message);
  return done ? 0 : 1;
}
