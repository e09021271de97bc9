// The commands that take the fabric from a running weftsm, or from a file.

#include <future>

#include "daemon_link.hpp"
#include "weft/control/topology/cabling_plan.hpp"
#include "weft/control/topology/formats.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::cli {
namespace {

struct TopologyRequest {
  DaemonLink link;
  std::string fabric;
  std::string format = "ibnetdiscover";
  std::string plan;
};

Result<std::string> exported_topology(const TopologyRequest& request) {
  if (request.fabric.empty()) {
    auto answer = request.link.fetch({"topo", request.format});
    if (!answer) return answer.error();
    return std::move(answer->text);
  }
  auto loaded = load_fabric(request.fabric);
  if (!loaded) return loaded.error();
  const auto topology = std::make_shared<const Topology>(std::move(*loaded));
  return export_topology(*topology, find_faults(topology), request.format);
}

Result<Topology> fabric_to_compare(const TopologyRequest& request) {
  if (!request.fabric.empty()) return load_fabric(request.fabric);
  auto text = exported_topology(request);
  if (!text) return text.error();
  return parse_topology({"the daemon's topology", std::move(*text)});
}

Result<int> list_differences(const TopologyRequest& request, bool json) {
  auto reading = std::async(std::launch::async, [&request] { return fabric_to_compare(request); });
  const auto file = TextFile::read(request.plan);
  if (!file) return file.error();
  const auto plan = parse_cabling_plan(*file);
  if (!plan) return plan.error();
  const Result<Topology> fabric = reading.get();
  if (!fabric) return fabric.error();
  const std::vector<Difference> differences = compare_cabling(*plan, *fabric);
  Json listed = Json::array();
  for (const auto& [kind, text] : differences)
    json ? listed.push_back({{"kind", kind}, {"text", text}}) : fmt::print("{:11}{}\n", kind, text);
  if (json) print_json({{"differences", std::move(listed)}});
  if (!json && differences.empty()) fmt::print("All {} cables are as listed\n", plan->links.size());
  return differences.empty() ? 0 : kFoundFault;
}

constexpr const char* kFabricHelp =
    "A topology file or a generator's spec, instead of the daemon's fabric";

}  // namespace

Command topo_command() {
  const auto request = std::make_shared<TopologyRequest>();
  return {
      "topo", "Write the fabric for Slurm, as a picture, or in ibnetdiscover's format",
      request->link.arguments({{"FABRIC", &request->fabric, kFabricHelp},
                               {"--format", &request->format, "slurm, dot, svg or ibnetdiscover"}}),
      [request](bool json) -> Result<int> {
        const auto text = exported_topology(*request);
        if (!text) return text.error();
        json ? print_json({{"format", request->format}, {"text", *text}}) : print_text(*text);
        return 0;
      }};
}

Command diff_command() {
  const auto request = std::make_shared<TopologyRequest>();
  return {"diff", "List what is missing, new, miscabled or slower than in a file",
          request->link.arguments(
              {{"FILE", &request->plan, "From ibnetdiscover or weft topo, or an NDT list", true},
               {"FABRIC", &request->fabric, kFabricHelp}}),
          [request](bool json) { return list_differences(*request, json); }};
}

}  // namespace weft::cli
