#include <algorithm>

#include "model/simulation.hpp"
#include "steps.hpp"
#include "target.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/fabric/lid_assignment.hpp"
#include "weft/sa/administrator.hpp"
#include "weft/wire/mgid.hpp"

namespace weft::fuzz {
namespace {

using namespace std::chrono_literals;

const SubnetViewPtr& sample_view() {
  static const SubnetViewPtr view = [] {
    Topology fabric = with_lids(*generate_fabric("tree2:4"));
    for (auto* nodes : {&fabric.switches, &fabric.hosts}) {
      for (auto& node : *nodes) {
        Node keyed = *node;
        keyed.ports[0].pkeys.assign(32, PKey{});
        keyed.ports[0].pkeys[0] = PKey{node->lid.value() % 4 == 0 ? 0x7FFF : 0xFFFF};
        node = std::make_shared<const Node>(std::move(keyed));
      }
    }
    const auto topology = std::make_shared<const Topology>(std::move(fabric));
    return std::make_shared<const SubnetView>(
        SubnetView{topology,
                   std::make_shared<const Routes>(route(topology, {})->routes),
                   std::make_shared<const Options>(),
                   {SmInfo{}.set(SmInfo::kState, SmState::kMaster)}});
  }();
  return view;
}

// An SA over a fixed view, whose answers and writes go nowhere.
class LoneSa final : private MadPort, private BlockWriter {
 public:
  LoneSa() {
    sa_.observer().on_view(sample_view());
    clock_.run_for(10ms);
  }
  ~LoneSa() override { loop_.stop(); }

  void take(const Step& step) {
    MadAddress from{.lid = Lid{step.get(Step::kSender) % 16}, .queue_pair = 1};
    const Mad mad = step.mad();
    if (step.get(Step::kHasGlobalRoute)) from.global = GlobalRoute{.gid = gid_of(0)};
    // On the heap and no longer than it says, so that reading past its end is caught.
    const std::vector<std::uint8_t> bytes(mad.bytes.begin(),
                                          mad.bytes.end() - step.get(Step::kBytesCut));
    receiver_({bytes, from, step.get(Step::kTimedOut)});
    clock_.run_for(step.pause());
  }

  void finish() {
    clock_.run_for(30s);
    require(sa_.counters().waiting == 0, "no request waits for ever");
    require(sa_.multicast().is_idle(), "multicast settles");
  }

  static Gid gid_of(HostIndex host) {
    return {PortOptions{}.subnet_prefix, sample_view()->topology->hosts[host]->port_guid()};
  }

 private:
  void listen(Receiver receiver) override { receiver_ = std::move(receiver); }
  bool send(std::span<const std::uint8_t> mad, const MadAddress&, Delivery) override {
    require(mad.size() >= SaHeader::kSize, "an answer has a whole header");
    require(SaHeader::from(mad).get(SaHeader::kSmKey) == SecretKey{0}, "no key is given away");
    return true;
  }
  void want_block(NodeRef, AttributeId, std::uint32_t, const SmpData&) override {}
  bool holds_blocks(NodeRef, AttributeId) override { return true; }
  void want_multicast_top(Lid) override {}
  void when_blocks_settle(Task task) override { loop_.post(std::move(task)); }

  model::Clock clock_;
  model::VirtualLoop loop_{clock_};
  model::VirtualWorkers workers_{loop_, 1};
  Receiver receiver_;
  SubnetAdministrator sa_{{loop_, *this, loop_, workers_}, *this};
};

std::vector<std::string> sa_seeds() {
  const auto sender = static_cast<std::uint8_t>(sample_view()->topology->hosts[0]->lid.value());
  const auto request = [&](Method method, SaAttribute attribute, ComponentMask mask,
                           std::span<const std::uint8_t> record) {
    SaHeader header = SaHeader::request(method, attribute);
    header.set(SaHeader::kComponentMask, mask).set(SaHeader::kSmKey, SecretKey{1});
    Mad mad = Mad::from(header.bytes);
    std::copy(record.begin(), record.end(), mad.bytes.begin() + SaHeader::kSize);
    return step_of(mad, sender);
  };
  // Many records start with GIDs.
  McMemberRecord record;
  McMemberRecord::kMgid.put(record, mgid::broadcast(kDefaultPKeyFull));
  McMemberRecord::kPortGid.put(record, LoneSa::gid_of(0));
  record.set(McMemberRecord::kPKey, kDefaultPKeyFull).set(McMemberRecord::kJoinState, 1);

  std::vector<std::string> seeds;
  for (const int number : {0x01, 0x03, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20, 0x30, 0x31,
                           0x33, 0x35, 0x36, 0x38, 0x3A, 0xF3}) {
    const auto attribute = static_cast<SaAttribute>(number);
    seeds.push_back(request(Method::kGetTable, attribute, 0, {}));
    seeds.push_back(request(Method::kGetMulti, attribute, 0, record.bytes));
    seeds.push_back(request(Method::kSet, attribute, mc_component::kToJoin, record.bytes) +
                    request(Method::kGet, attribute, 1, record.bytes) +
                    request(Method::kDelete, attribute, mc_component::kToJoin, record.bytes));
  }
  return seeds;
}

// The manager brings up a small fabric. A step that is a response is mixed into one that a device
// gives, so that it matches a request; any other is sent to the manager by a host.
void fuzz_manager(std::string_view input) {
  static const Topology topology = *generate_fabric("mesh:2:2");
  std::vector<Step> responses, requests;
  for (const Step& step : steps_in(input)) {
    (step.mad().get(Mad::kIsResponse) ? responses : requests).push_back(step);
  }
  model::Fabric fabric{topology};
  std::size_t next = 0;
  unsigned passed = 0;
  fabric.on_response = [&](const model::SmpEvent& event, Mad& response) {
    if (next == responses.size()) return true;
    const Step& step = responses[next];
    const Mad noise = step.mad();
    if (noise.get(Mad::kAttribute) != event.attribute() || passed++ < step.get(Step::kSender)) {
      return true;
    }
    ++next;
    passed = 0;
    response.set(Mad::kDirectedStatus, noise.get(Mad::kDirectedStatus));
    for (std::size_t at = 0; at < 64; ++at) response.smp_data()[at] ^= noise.smp_data()[at];
    return !step.get(Step::kTimedOut);
  };
  model::SimManager manager{fabric};
  manager.falls_quiet_within(2s);

  model::ModelPort host{fabric, fabric.hosts().back(), model::ModelPort::Role::kSmpClient};
  host.listen([](const Arrival&) {});
  for (const Step& step : requests) {
    const Mad mad = step.mad();
    const bool directed = mad.get(Mad::kClass) == MadClass::kDirectedSmp;
    host.send(mad.bytes, {.lid = directed ? kPermissiveLid : Lid{step.get(Step::kSender) % 8}}, {});
    fabric.run_for(step.pause());
  }
  manager->resweep();
  manager.falls_quiet_within(2s);
  manager->problems();
}

std::vector<std::string> smp_seeds() {
  const auto smp = [](Method method, AttributeId attribute) {
    return Mad{}
        .set(Mad::kBaseVersion, 1)
        .set(Mad::kClass, MadClass::kLidRoutedSmp)
        .set(Mad::kClassVersion, 1)
        .set(Mad::kMethod, method)
        .set(Mad::kAttribute, attribute);
  };
  std::vector<std::string> seeds;
  for (const int number : {0x10, 0x11, 0x12, 0x15, 0x16, 0x19, 0x20}) {
    const auto attribute = static_cast<AttributeId>(number);
    seeds.push_back(step_of(smp(Method::kGetResponse, attribute), 1));
    seeds.push_back(step_of(smp(Method::kSet, attribute).set(Mad::kModifier, 1), 1));
  }
  for (const int number : {128, 129, 131, 144, 145, 256, 257, 259}) {
    Notice notice;
    notice.set(Notice::kIsGeneric, true)
        .set(Notice::kTrapNumber, static_cast<TrapNumber>(number))
        .set(Notice::kIssuerLid, Lid{2})
        .set(Notice::kChangedSwitchLid, Lid{2})
        .set(Notice::kSubjectLid, Lid{2});
    Mad trap = smp(Method::kTrap, AttributeId::kNotice);
    std::copy(notice.bytes.begin(), notice.bytes.end(), trap.smp_data().begin());
    seeds.push_back(step_of(trap, 1));
  }
  return seeds;
}

}  // namespace

Target sa_target() {
  const auto run = [](std::string_view input) {
    LoneSa sa;
    for (const Step& step : steps_in(input)) sa.take(step);
    sa.finish();
  };
  return {"sa", run, sa_seeds};
}

Target smp_target() { return {"smp", fuzz_manager, smp_seeds}; }

}  // namespace weft::fuzz
