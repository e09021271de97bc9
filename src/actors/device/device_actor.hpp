#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/device/node_reader.hpp"
#include "actors/device/port_reader.hpp"
#include "actors/device/port_writer.hpp"
#include "actors/device/queries.hpp"
#include "actors/device/smp_sender.hpp"
#include "actors/device/standing.hpp"
#include "actors/device/tables/arbitration_table.hpp"
#include "actors/device/tables/pkey_table.hpp"
#include "actors/device/tables/pushed_table.hpp"
#include "actors/device/vendor_reader.hpp"

namespace weft {

/// The actor of a switch or of a host port: it reads its device and brings it to what is wanted.
/// It holds the device's node, and a handler for each attribute, which does the work.
class DeviceActor {
 public:
  DeviceActor(const DeviceContext& context, NodeRef ref) : context_{context}, ref_{ref} {}
  virtual ~DeviceActor() = default;

  // What it is, and where.
  NodeRef ref() const { return ref_; }
  Guid guid() const { return node_.port_guid(); }
  const Node& node() const { return node_; }
  /// For a change that the next snapshot must show.
  Node& edit_node();
  const Standing& standing() const { return standing_; }
  bool is_local() const { return standing_.present && standing_.parent == nullptr; }
  /// Nothing if the device is out of an SMP's reach.
  std::optional<DrPath> path() const;
  std::size_t depth() const;
  /// Until it is known where such a cable leads, an SMP that crosses it may reach another device.
  bool is_behind_doubted_cable() const;
  /// For people: the name, the GUID and the directed route.
  std::string label() const;

  // Its ports.
  /// The port that holds the LID.
  PortNum own_port() const { return node_.number_of(0); }
  std::size_t position(PortNum port) const { return ref_.is_switch() ? port.value() : 0; }
  bool has_port(PortNum port) const {
    return position(port) < node_.ports.size() && node_.number_of(position(port)) == port;
  }
  const Cable& cable(PortNum port) const { return standing_.cables[position(port)]; }
  const DeviceActor* peer(PortNum port) const;
  const Port* far_end(PortNum port) const;
  /// The OperationalVLs code that traffic through the port can count on.
  std::uint8_t usable_lanes(PortNum port) const;
  /// Calls `visit(PortNum, const Port&)` for each port that can have a cable.
  template <class Visit>
  void for_each_cabled_port(Visit&& visit) const {
    for (std::size_t at = position(PortNum{1}); at < node_.ports.size(); ++at) {
      visit(node_.number_of(at), node_.ports[at]);
    }
  }

  // Its parts.
  const DeviceContext& context() const { return context_; }
  SmpSender& sender() { return sender_; }
  const SmpSender& sender() const { return sender_; }
  Queries& queries() { return queries_; }
  NodeReader& node_reader() { return node_reader_; }
  PortReader& port_reader() { return port_reader_; }
  const PortReader& port_reader() const { return port_reader_; }
  VendorReader& vendor_reader() { return vendor_reader_; }
  PKeyTable& pkeys() { return pkeys_; }
  PortWriter& port_writer() { return port_writer_; }
  const PortWriter& port_writer() const { return port_writer_; }
  /// Null if the device has no such table that others fill.
  virtual PushedTable* pushed_table(AttributeId attribute);

  /// Starts afresh with a device that has just been found. A returning one keeps its LID.
  /// What is `recalled` of it is taken on trust, and not read.
  void arrive(const NodeInfo& info, SecretKey working_key, const Node* recalled);
  /// Takes tasks again after a failure, and re-reads the device.
  void resume();
  bool is_reading() const { return sender_.busy(Purpose::kReading); }
  void read_port(PortNum port, Purpose purpose = Purpose::kReading) {
    port_reader_.read(port, purpose);
  }
  virtual void read_everything(Purpose purpose) { read_port(own_port(), purpose); }
  void start(SweepStep step);
  void audit();
  /// The device may have been reset, so nothing that was written to it can be counted on.
  void forget_tables();
  /// Forgets what the multicast trees and the SA wanted in it.
  void clear_pushed_tables();
  /// Offers the blocks that it refused once more.
  void retry_refused_blocks();
  /// The first table that traffic depends on and that the device has refused, or has not confirmed.
  const Table* refused_vital_table() const;
  const Table* unconfirmed_vital_table() const;

  // For its handlers.
  std::uint8_t enrol(SmpHandler& handler);
  void enrol_table(Table& table) { tables_.push_back(&table); }
  void note_refusal() { has_refused_ = true; }
  SmpHandler& handler(std::uint8_t place) const { return *handlers_[place]; }
  template <class Visit>
  void for_each_handler(Visit&& visit) {
    for (SmpHandler* each : handlers_) visit(*each);
  }
  void raise(DeviceEvent event) { context_.events.raise(*this, event); }
  /// Whether its links may be activated, as far as its tables go.
  virtual bool may_carry_traffic() const = 0;
  /// One end of each link checks it.
  virtual bool confirms_link(PortNum port) const = 0;
  virtual bool can_enforce(PortNum /*port*/) const { return false; }
  virtual void on_own_port_read(Purpose purpose, const PortInfo& before, bool showed_speeds) = 0;
  virtual void on_first_lid() {}

 private:
  friend class Inventory;

  void recall(const Node& recalled);

  const DeviceContext& context_;
  NodeRef ref_;
  /// It has ever refused a table. Each pass asks every switch, and the others can answer at once.
  bool has_refused_ = false;
  Standing standing_;
  Node node_;
  std::vector<SmpHandler*> handlers_;
  std::vector<Table*> tables_;
  SmpSender sender_{*this};

  Queries queries_{*this};
  NodeReader node_reader_{*this};
  PortReader port_reader_{*this};
  VendorReader vendor_reader_{*this};
  PKeyTable pkeys_{*this};
  SlToVlTables sl_to_vl_{*this};
  ArbitrationTables arbitration_{*this, sl_to_vl_};
  PushedTable guids_{*this, PushedTable::kGuids};
  PortWriter port_writer_{*this};
};

}  // namespace weft
