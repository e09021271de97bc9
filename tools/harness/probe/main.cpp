// Runs under ibsim's preload on behalf of the harness, which cannot attach to a fabric itself.
//
//   weft_probe tables   read the topology and the forwarding tables
//   weft_probe lanes    the same, and ask the SA for each path's service level
//   weft_probe queries  time a list of path queries
#include <algorithm>
#include <chrono>
#include <fstream>

#include "harness/probe/path_client.hpp"
#include "harness/probe_files.hpp"
#include "weft/actors/subnet_manager.hpp"
#include "weft/fabric/topology_file.hpp"
#include "weft/reactor/umad_port.hpp"

namespace weft::harness {
namespace {

Result<Survey> survey_from_here() {
  const Result<LocalPort> local = find_local_port(std::nullopt);
  if (!local) return local.error();
  AsioLoop loop;
  const auto port = UmadPort::open(loop, *local, UmadRole::kReadOnly);
  if (!port) return port.error();
  Options options;
  options.smp.timeout = std::chrono::seconds{2};  // ibsim loses nothing, but may wait for a core
  Result<Survey> outcome;
  const auto handle = survey_fabric(loop, **port, options, [&](Result<Survey> survey) {
    outcome = std::move(survey);
    loop.stop();
  });
  loop.run();
  return outcome;
}

// A topology file cannot say what state a port is in, so that is judged here.
std::string port_faults(const Survey& survey) {
  std::string faults;
  for (const std::string& problem : survey.problems) faults += problem + '\n';
  std::vector<std::string> inactive;
  survey.topology->for_each_node([&](NodeRef, const Node& node) {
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

// By switch index and then by LID. A switch's first host speaks for the others.
Result<std::vector<std::vector<std::uint8_t>>> service_levels_in(const Topology& topology) {
  std::vector<std::vector<std::uint8_t>> rows(topology.switches.size());
  std::vector<PathQuestion> questions;
  std::vector<SwitchIndex> askers;
  for (const auto& source : topology.hosts) {
    const NodeRef leaf = source && source->lid != kNoLid ? source->end_port().peer : NodeRef{};
    if (!leaf.is_switch() || !rows[leaf.index].empty()) continue;
    rows[leaf.index].resize(topology.top_lid().value() + 1U);
    for (const auto& target : topology.hosts) {
      for (unsigned offset = 0; target && offset < target->lid_count(); ++offset) {
        questions.push_back({source->lid, Lid{target->lid.value() + offset}});
        askers.push_back(leaf.index);
      }
    }
  }
  const auto levels = ask_for_paths(questions);
  if (!levels) return levels.error();
  for (std::size_t at = 0; at < questions.size(); ++at) {
    rows[askers[at]][questions[at].to.value()] = (*levels)[at];
  }
  return rows;
}

Result<> write_survey(bool with_lanes) {
  const Result<Survey> survey = survey_from_here();
  if (!survey) return survey.error();
  const Topology& topology = *survey->topology;
  std::vector<std::vector<std::uint8_t>> levels(topology.switches.size());
  if (with_lanes) {
    auto asked = service_levels_in(topology);
    if (!asked) return asked.error();
    levels = *std::move(asked);
  }

  std::ofstream tables{probe_files::kTables, std::ios::binary};
  const auto put = [&](const void* bytes, std::size_t size) {
    tables.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(size));
  };
  for (SwitchIndex index = 0; index < topology.switches.size(); ++index) {
    if (!topology.switches[index]) continue;
    const Lft& lft = survey->lfts[index];
    const probe_files::TableHeading heading{topology.switches[index]->port_guid(),
                                            static_cast<std::uint32_t>(lft.block_count()),
                                            static_cast<std::uint32_t>(levels[index].size())};
    put(&heading, sizeof heading);
    for (std::size_t block = 0; block < heading.blocks; ++block) {
      put(lft.block(block).data(), kLidsPerBlock);
    }
    put(levels[index].data(), levels[index].size());
  }
  const bool written = tables.flush() &&
                       std::ofstream{probe_files::kTopology} << format_topology(topology)
                                                             << std::flush &&
                       std::ofstream{probe_files::kFaults} << port_faults(*survey) << std::flush;
  if (!written) return Error{"cannot write the survey; is the disk full?"};
  return {};
}

Result<> time_queries() {
  std::vector<PathQuestion> questions;
  std::ifstream list{probe_files::kQueries};
  for (unsigned lid = 0; list >> lid;) questions.push_back({kNoLid, Lid{lid}});
  const auto start = std::chrono::steady_clock::now();
  if (const auto levels = ask_for_paths(questions); !levels) return levels.error();
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
  std::ofstream{probe_files::kQueryTime} << took.count();
  return {};
}

}  // namespace
}  // namespace weft::harness

int main(int count, char** words) {
  using namespace weft::harness;
  const std::string_view job = count == 2 ? words[1] : "";
  weft::Result<> done = weft::Error{"usage: weft_probe tables|lanes|queries"};
  if (job == "tables" || job == "lanes") done = write_survey(job == "lanes");
  if (job == "queries") done = time_queries();
  if (!done) fmt::print(stderr, "{}\n", done.error().message);
  return done ? 0 : 1;
}
