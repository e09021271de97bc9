// Routes an ibnetdiscover file, or a generated fabric such as tree3:8, and verifies the tables.
#include <weft/fabric/lid_assignment.hpp>
#include <weft/fabric/topology_file.hpp>
#include <weft/routing/pass.hpp>
#include <weft/routing/verifier.hpp>

namespace {

weft::Result<weft::Pass> route_fabric(const std::string& file_or_spec) {
  const auto cabled = weft::load_fabric(file_or_spec);
  if (!cabled) return cabled.error();
  const auto addressed = std::make_shared<const weft::Topology>(weft::with_lids(*cabled));
  return weft::route(addressed, {.engines = {weft::Engine::kFtree}});
}

}  // namespace

int main(int count, char** words) {
  const auto pass = route_fabric(count > 1 ? words[1] : "tree3:8");
  if (!pass) {
    fmt::print(stderr, "{}\n", pass.error().message);
    return 1;
  }
  const weft::Routes& routes = pass->routes;
  const bool safe = weft::verify(routes).safe();
  fmt::print("{} routed {} LIDs on {} switches: {}\n", weft::engine_name(routes.engine),
             routes.top_lid, routes.lfts.size(), safe ? "safe" : "NOT safe");
  return safe ? 0 : 1;
}
