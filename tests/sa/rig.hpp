#pragma once

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "model/process.hpp"
#include "weft/fabric/topology_edit.hpp"
#include "weft/sa/administrator.hpp"
#include "weft/wire/class_port_info.hpp"
#include "weft/wire/fabric_records.hpp"
#include "weft/wire/inform_info.hpp"
#include "weft/wire/path_record.hpp"
#include "weft/wire/service_record.hpp"

namespace weft::sa_test {

using namespace std::chrono_literals;

inline constexpr SecretKey kWellKnown{1};
inline constexpr SecretKey kSecret{0x5EC2E7};

struct Ask {
  Method method = Method::kGet;
  SaAttribute attribute = SaAttribute::kClassPortInfo;
  ComponentMask mask = 0;
  std::span<const std::uint8_t> record;
  SecretKey key;
  std::uint32_t modifier = 0;
  std::optional<Gid> claimed_gid;
  /// Zero takes a fresh one.
  std::uint64_t transaction = 0;
};

Mad mad_for(const Ask& ask);

struct Sent {
  std::vector<std::uint8_t> bytes;
  MadAddress to;
  Delivery delivery;

  SaHeader header() const { return SaHeader::from(bytes); }
  /// -1 if nothing was sent.
  int status() const { return bytes.empty() ? -1 : header().get(SaHeader::kStatus); }
  std::size_t count() const;

  template <class Record>
  Record record(std::size_t index = 0) const {
    const std::size_t start =
        SaHeader::kSize + index * 8 * header().get(SaHeader::kAttributeOffset);
    return Record::from(std::span{bytes}.subspan(std::min(start, bytes.size())));
  }
};

/// An SA on a fake port, shown views that the test makes. At first they are of this fabric:
///
///     anna, bert -- left -- spine -- right -- cleo, dirk
class Rig : public testing::Test, private MadPort, private BlockWriter, private EventLoop {
 protected:
  Rig();
  ~Rig() override { loop_.stop(); }

  /// Gives LIDs to new nodes, routes and publishes.
  void publish();
  /// The fabric as it is now, with the given tables.
  void publish(RoutesPtr tables, SmState state = SmState::kMaster);
  void set_pkeys(NodeRef host, const std::vector<PKey>& keys);

  const Node& node(NodeRef ref) const { return *fabric.current().find(ref); }
  Lid lid(NodeRef ref) const { return node(ref).lid; }
  Gid gid(NodeRef ref) const { return {options.ports.subnet_prefix, node(ref).port_guid()}; }

  void deliver(std::span<const std::uint8_t> bytes, const MadAddress& from);
  /// Hands the SA a request, and returns its transaction ID.
  std::uint64_t tell(NodeRef from, Ask ask);
  /// The same, and waits for the answer.
  Sent ask(NodeRef from, const Ask& ask);
  Sent table(NodeRef from, SaAttribute attribute, SecretKey key = {});
  /// Get(PathRecord) by LIDs, with whatever else `record` and `mask` add.
  Sent path(NodeRef from, NodeRef to, PathRecord record = {}, ComponentMask mask = 0);
  std::vector<Sent> take_reports();

  model::Clock clock;
  TopologyEditor fabric;
  NodeRef left, spine, right, anna, bert, cleo, dirk;
  Options options;
  RoutesPtr routes;
  std::vector<Sent> sent;
  std::map<std::pair<NodeRef, std::uint32_t>, SmpData> guid_blocks;
  std::vector<Duration> latencies;
  /// Hosts that acknowledge no table and answer no Report, and the tables that wait for them.
  std::set<Lid> deaf;
  std::map<std::pair<Lid, std::uint64_t>, std::size_t> held_by_kernel;
  /// The transactions that the SA has tested with an empty response.
  std::set<std::uint64_t> tests_sent;
  /// How far the SA's clock is ahead, since work takes no virtual time.
  Duration loop_skew{};
  std::size_t pkey_reads = 0;
  bool switches_answer = true;

 private:
  TimePoint now() const override { return loop_.now() + loop_skew; }
  void post(Task task) override { loop_.post(std::move(task)); }
  std::unique_ptr<Timer> make_timer(Task task) override {
    return loop_.make_timer(std::move(task));
  }
  void listen(Receiver receiver) override { receiver_ = std::move(receiver); }
  bool send(std::span<const std::uint8_t> mad, const MadAddress& to, Delivery delivery) override;
  void want_block(NodeRef ref, AttributeId attribute, std::uint32_t modifier,
                  const SmpData& data) override;
  bool holds_blocks(NodeRef, AttributeId) override { return true; }
  void want_multicast_top(Lid) override {}
  void when_blocks_settle(Task task) override { loop_.post(std::move(task)); }

  void read_pkey_blocks(NodeRef ref, std::span<const std::uint32_t> modifiers,
                        const BlockReader& reader) override;

  std::shared_ptr<LidBook> lid_book_ = std::make_shared<LidBook>();
  model::VirtualLoop loop_{clock};
  model::VirtualWorkers workers_{loop_, 1};
  Receiver receiver_;
  std::uint64_t transactions_ = 0;

 protected:
  SubnetAdministrator sa;
};

}  // namespace weft::sa_test
