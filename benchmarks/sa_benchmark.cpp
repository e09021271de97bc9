// The SA's own work for one request, from arrival to answer, with no descriptor in between.

#include <benchmark/benchmark.h>

#include <deque>
#include <map>

#include "weft/config/partitions.hpp"
#include "weft/config/qos.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/fabric/port_policy.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/routing/pass.hpp"
#include "weft/sa/administrator.hpp"
#include "weft/wire/fabric_records.hpp"
#include "weft/wire/path_record.hpp"

namespace weft {
namespace {

/// Runs posted tasks when told to. Its clock stands still, so no timer fires.
class ManualLoop final : public EventLoop {
 public:
  TimePoint now() const override { return {}; }
  void post(Task task) override { tasks_.push_back(std::move(task)); }
  std::unique_ptr<Timer> make_timer(Task /*task*/) override { return std::make_unique<Idle>(); }
  void drain() {
    for (; !tasks_.empty(); tasks_.pop_front()) tasks_.front()();
  }

 private:
  struct Idle : Timer {
    void fire_after(Duration /*delay*/) override {}
    void cancel() override {}
    bool is_set() const override { return false; }
  };

  std::deque<Task> tasks_;
};

enum class SaPolicy : std::uint8_t { kPlain, kLmc2, kTenants };

constexpr unsigned kTenants = 1000;

/// Each host is in 8 of 1,000 partitions, and a limited member of the default one. Each partition
/// has a QoS rule by key, and another by its members.
void add_tenants(Options& options, const Topology& topology) {
  std::vector<std::string> members(kTenants);
  for (std::size_t host = 0; host < topology.hosts.size(); ++host) {
    for (std::size_t step = 0; step < 8; ++step) {
      members[(host / 2 + 125 * step) % kTenants] +=
          fmt::format(", {}=full", topology.hosts[host]->port_guid());
    }
  }
  std::string partitions = "Default=0x7fff : ALL=limited, SELF=full;\n";
  std::string groups;
  std::string rules;
  for (unsigned id = 1; id <= kTenants; ++id) {
    const std::string& list = members[id - 1];
    partitions += fmt::format("t{0}={0:#x} : {1};\n", id, list.empty() ? "" : list.substr(2));
    groups += fmt::format("port-group\nname: g{0}\npkey: {0}\nend-port-group\n", id);
    for (const std::string_view criterion : {"pkey: ", "source: g"}) {
      rules += fmt::format("qos-match-rule\n{}{}\nqos-level-name: tenant\nend-qos-match-rule\n",
                           criterion, id);
    }
  }
  options.partitions = std::make_shared<PartitionPolicy>(*parse_partitions({"", partitions}));
  const std::string policy = fmt::format(
      "port-groups\n{}end-port-groups\nqos-levels\nqos-level\nname: default\nsl: 0\nend-qos-level\n"
      "qos-level\nname: tenant\nsl: 1\nend-qos-level\nend-qos-levels\n"
      "qos-match-rules\n{}end-qos-match-rules\n",
      groups, rules);
  options.qos = std::make_shared<QosPolicy>(
      QosPolicy{.rules = *parse_qos_rules({"", policy}, *options.partitions)});
}

/// An SA that has been shown a routed fabric.
class SaBench final : MadPort, BlockWriter, Workers {
 public:
  SaBench(const std::string& spec, SaPolicy policy) : fabric{*generate_fabric(spec)} {
    Options options;
    if (policy == SaPolicy::kLmc2) options.lids.lmc = 2;
    if (policy == SaPolicy::kTenants) add_tenants(options, fabric.current());
    for (const LidGrant& grant : assign_lids(fabric.current(), {}, options.lids).grants) {
      Node& node = fabric.edit(grant.node);
      node.lid = grant.lid;
      node.lmc = grant.lmc;
      Port& port = node.ports.front();
      port.pkeys.resize(128);
      port.pkeys = wanted_pkeys(options, node, grant.node == fabric.current().manager).table;
      port.qos = wanted_qos(options, PortRole::kAdapter, port, {});
    }
    view_.topology = std::make_shared<const Topology>(fabric.snapshot());
    view_.routes = std::make_shared<const Routes>(route(view_.topology, options.routing)->routes);
    view_.options = std::make_shared<const Options>(std::move(options));
    view_.managers = {SmInfo{}.set(SmInfo::kState, SmState::kMaster)};
    publish();
    loop.drain();
  }

  /// Does the reactor's part of taking a new view, and leaves the SA's part in `loop`.
  void publish() {
    view_.topology = std::make_shared<const Topology>(fabric.snapshot());
    sa_.observer().on_view(std::make_shared<const SubnetView>(view_));
    reactor_.drain();
  }

  const Node& host(std::size_t index) const {
    return *view_.topology->hosts[index % view_.topology->hosts.size()];
  }

  /// The number of records in the answer.
  std::size_t ask(const Node& from, Method method, SaAttribute attribute, ComponentMask mask = 0,
                  std::span<const std::uint8_t> record = {}) {
    Mad mad =
        Mad::from(SaHeader::request(method, attribute).set(SaHeader::kComponentMask, mask).bytes);
    std::copy(record.begin(), record.end(), mad.bytes.begin() + SaHeader::kSize);
    records_ = 0;
    receiver_({.bytes = mad.bytes, .from = {.lid = from.lid}});
    loop.drain();
    return records_;
  }

  TopologyEditor fabric;
  ManualLoop loop;

 private:
  void listen(Receiver receiver) override { receiver_ = std::move(receiver); }
  bool send(std::span<const std::uint8_t> mad, const MadAddress& /*to*/,
            Delivery /*delivery*/) override {
    const auto header = SaHeader::from(mad);
    const std::size_t stride = std::size_t{8} * header.get(SaHeader::kAttributeOffset);
    if (stride == 0) return true;
    records_ = header.get(SaHeader::kRmppFlags) != 0 ? (mad.size() - SaHeader::kSize) / stride : 1;
    return true;
  }
  void want_block(NodeRef /*node*/, AttributeId /*attribute*/, std::uint32_t /*modifier*/,
                  const SmpData& /*data*/) override {}
  bool holds_blocks(NodeRef /*node*/, AttributeId /*attribute*/) override { return true; }
  void want_multicast_top(Lid /*top*/) override {}
  void when_blocks_settle(Task task) override { reactor_.post(std::move(task)); }
  void submit(Task work, Task done) override {
    work();
    reactor_.post(std::move(done));
  }

  ManualLoop reactor_;
  Receiver receiver_;
  std::size_t records_ = 0;
  SubnetView view_;
  SubnetAdministrator sa_{{loop, *this, reactor_, *this}, *this};
};

/// Makes one request, which differs with `turn`, and returns the number of records.
using SaCase = std::size_t (*)(SaBench& bench, std::size_t turn);

/// As IPoIB or rdma_cm asks, between hosts that share partition 1 + host / 2 if there are tenants.
template <ComponentMask Mask>
std::size_t get_path(SaBench& bench, std::size_t turn) {
  const std::size_t hosts = bench.fabric.current().hosts.size();
  const Node& from = bench.host(turn);
  const Node& to = bench.host(turn % hosts + 250 < hosts ? turn + 250 : turn ^ 1);
  const std::vector<PKey>& keys = from.end_port().pkeys;
  PathRecord asked = PathRecord{}
                         .set(PathRecord::kPathCount, 1)
                         .set(PathRecord::kReversible, true)
                         .set(PathRecord::kPKey, keys[keys[1] != PKey{} ? 1 : 0]);
  PathRecord::kSourceGid.put(asked, {PortOptions{}.subnet_prefix, from.port_guid()});
  PathRecord::kDestinationGid.put(asked, {PortOptions{}.subnet_prefix, to.port_guid()});
  return bench.ask(from, Method::kGet, SaAttribute::kPathRecord, Mask, asked.bytes);
}

std::size_t paths_from_one(SaBench& bench, std::size_t turn) {
  const auto asked = PathRecord{}.set(PathRecord::kSourceLid, bench.host(turn).lid);
  return bench.ask(bench.host(turn), Method::kGetTable, SaAttribute::kPathRecord,
                   path_component::kSourceLid, asked.bytes);
}

template <ComponentMask Mask>
std::size_t get_node(SaBench& bench, std::size_t turn) {
  NodeRecord asked = NodeRecord{}.set(NodeRecord::kLid, bench.host(turn).lid);
  NodeRecord::kInfo.put(asked, bench.host(turn).info.bytes);
  return bench.ask(bench.host(0), Method::kGet, SaAttribute::kNodeRecord, Mask, asked.bytes);
}

std::size_t links_to_one(SaBench& bench, std::size_t turn) {
  const auto asked = LinkRecord{}.set(LinkRecord::kToLid, bench.host(turn).lid);
  return bench.ask(bench.host(0), Method::kGetTable, SaAttribute::kLinkRecord,
                   LinkRecord::kToLidComponent, asked.bytes);
}

/// Host 0 has the manager and sees everything; host 1 may be a tenant.
template <SaAttribute Attribute, std::size_t Asker = 0>
std::size_t whole_table(SaBench& bench, std::size_t /*turn*/) {
  return bench.ask(bench.host(Asker), Method::kGetTable, Attribute);
}

/// Fabrics are large, so only the latest is kept.
SaBench& sa_bench_for(const std::string& spec, SaPolicy policy) {
  static std::pair<std::string, SaPolicy> key;
  static std::unique_ptr<SaBench> bench;
  if (!bench || key != std::pair{spec, policy}) {
    bench.reset();
    bench = std::make_unique<SaBench>(spec, policy);
    key = {spec, policy};
  }
  return *bench;
}

void time_requests(benchmark::State& state, const std::string& spec, SaPolicy policy, SaCase run) {
  SaBench& bench = sa_bench_for(spec, policy);
  std::size_t turn = 0;
  std::size_t records = 0;
  while (state.KeepRunning()) records += run(bench, turn += 7919);
  if (records == 0) state.SkipWithError("no request found a record");
  state.counters["records"] = {static_cast<double>(records), benchmark::Counter::kAvgIterations};
}

/// The SA thread's time for a view in which one switch has changed, or one host has come or gone.
void time_new_view(benchmark::State& state, const std::string& spec, SaPolicy policy,
                   bool moves_host) {
  SaBench& bench = sa_bench_for(spec, policy);
  Lid other = kNoLid;
  const auto change = [&] {
    bench.fabric.edit(NodeRef::to_switch(0));
    if (moves_host) std::swap(bench.fabric.edit(NodeRef::to_host(2)).lid, other);
    bench.publish();
  };
  while (state.KeepRunning()) {
    state.PauseTiming();
    change();
    state.ResumeTiming();
    bench.loop.drain();
  }
  if (other != kNoLid) change();
  bench.loop.drain();
}

bool register_sa_benchmarks() {
  const std::map<std::string, SaCase> cases{
      {"path_ipoib", get_path<0x340C>},
      {"path_rdma_cm", get_path<0x780F>},
      {"path_without_key", get_path<0x100C>},
      {"paths_from_one", paths_from_one},
      {"node_by_lid", get_node<NodeRecord::kLidComponent>},
      {"node_by_port_guid", get_node<NodeRecord::kPortGuidComponent>},
      {"node_by_node_guid", get_node<NodeRecord::kNodeGuidComponent>},
      {"links_to_one", links_to_one},
      {"all_nodes", whole_table<SaAttribute::kNodeRecord>},
      {"all_nodes_to_tenant", whole_table<SaAttribute::kNodeRecord, 1>},
      {"all_links", whole_table<SaAttribute::kLinkRecord>},
      {"all_ports", whole_table<SaAttribute::kPortInfoRecord>},
  };
  for (const std::string spec : {"tree3:12", "tree3:32"}) {
    for (const auto& [label, policy] : {std::pair{"plain", SaPolicy::kPlain},
                                        {"lmc2", SaPolicy::kLmc2},
                                        {"tenants", SaPolicy::kTenants}}) {
      const auto add = [prefix = fmt::format("sa/{}/{}/", spec, label)](const std::string& name,
                                                                        const auto&... arguments) {
        return benchmark::RegisterBenchmark((prefix + name).c_str(), arguments...)
            ->Unit(benchmark::kMicrosecond);
      };
      for (const auto& [name, run] : cases) add(name, time_requests, spec, policy, run);
      add("view_after_link", time_new_view, spec, policy, false)->Iterations(20);
      add("view_after_host", time_new_view, spec, policy, true)->Iterations(20);
    }
  }
  return true;
}

const bool kSaBenchmarksAreRegistered = register_sa_benchmarks();

}  // namespace
}  // namespace weft
