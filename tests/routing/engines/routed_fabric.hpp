#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>

#include "weft/fabric/generators.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/routing/pass.hpp"
#include "weft/routing/quality.hpp"
#include "weft/routing/verifier.hpp"

namespace weft::test {

inline constexpr Engine kOneLaneEngines[] = {Engine::kAuto, Engine::kFtree, Engine::kUpdn,
                                             Engine::kDnup, Engine::kMinhop};

inline TopologyPtr addressed(Topology topology, std::uint8_t lmc = 0) {
  return std::make_shared<const Topology>(with_lids(std::move(topology), {.lmc = lmc}));
}

inline TopologyPtr generated(std::string_view spec, const GeneratorOptions& options = {},
                             std::uint8_t lmc = 0) {
  return addressed(*generate_fabric(spec, options), lmc);
}

inline Pass routed(const TopologyPtr& topology, const RoutingOptions& options = {},
                   const PassContext& context = {}) {
  Result<Pass> pass = route(topology, options, context);
  if (!pass) throw std::runtime_error{pass.error().message};
  return *std::move(pass);
}

inline RoutingOptions only(Engine engine) { return {.engines = {engine}, .no_fallback = true}; }

/// By following the tables, with no help from the engine's order.
inline Verdict traced(Routes routes) {
  routes.order = nullptr;
  return verify(routes);
}

inline bool mentions(const std::vector<std::string>& sentences, std::string_view text) {
  return std::any_of(sentences.begin(), sentences.end(), [&](const std::string& sentence) {
    return sentence.find(text) != std::string::npos;
  });
}

/// Two tiers, with ports to spare. Leaf `l` reaches spine `s` by port `s + 1`.
struct SmallTree {
  SmallTree(unsigned leaf_count, unsigned spine_count, unsigned hosts_per_leaf) {
    for (unsigned s = 0; s < spine_count; ++s) {
      spines.push_back(editor.add_switch(fmt::format("spine{}", s), 36));
    }
    for (unsigned l = 0; l < leaf_count; ++l) {
      leaves.push_back(editor.add_switch(fmt::format("leaf{}", l), 36));
      for (const NodeRef spine : spines) editor.link(leaves.back(), spine);
      for (unsigned h = 0; h < hosts_per_leaf; ++h) {
        hosts.push_back(attach(fmt::format("node{:03}", hosts.size()), leaves.back()));
      }
    }
  }

  NodeRef attach(std::string name, NodeRef to) {
    const NodeRef host = editor.add_host(std::move(name));
    editor.link(host, to);
    return host;
  }

  Guid guid(NodeRef node) const { return editor.current().find(node)->port_guid(); }
  TopologyPtr topology(std::uint8_t lmc = 0) { return addressed(editor.snapshot(), lmc); }

  TopologyEditor editor;
  std::vector<NodeRef> spines;
  std::vector<NodeRef> leaves;
  std::vector<NodeRef> hosts;
};

}  // namespace weft::test
