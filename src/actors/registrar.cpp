#include "actors/registrar.hpp"

#include <spdlog/spdlog.h>

#include "actors/letting_go.hpp"

namespace weft {
namespace {

constexpr std::size_t kLidsGrantedAtOnce = 2048;

// Drops the entries that would take a LID from the port that is using it, or give it another.
void yield_to_ports(LidBook& book, const Topology& topology) {
  std::vector<bool> in_use(kMaxUnicastLid.value() + 1U);
  topology.for_each_node([&](NodeRef, const Node& node) {
    const PortInfo& port = node.end_port().info;
    const unsigned first = port.get(PortInfo::kLid).value();
    if (!is_unicast(Lid{first})) return;
    book.erase(node.port_guid());
    const unsigned end = first + (1U << port.get(PortInfo::kLmc));
    for (unsigned lid = first; lid < end && lid < in_use.size(); ++lid) in_use[lid] = true;
  });
  std::erase_if(book, [&](const auto& entry) {
    const LidRange range = entry.second;
    for (unsigned lid = range.first.value(); lid <= range.last.value(); ++lid) {
      if (lid < in_use.size() && in_use[lid]) return true;
    }
    return false;
  });
}

// Ports that are away keep their entries, since they keep their keys.
KeyBook with_present_ports(KeyBook book, const Topology& topology, SecretKey key) {
  topology.for_each_node([&](NodeRef, const Node& node) {
    if (node.lid != kNoLid) book.m_keys[node.port_guid()] = key;
    for (std::size_t at = 0; at < node.ports.size(); ++at) {
      const Port& port = node.ports[at];
      if (const Node* peer = topology.find(port.peer)) {
        book.neighbors[{node.port_guid(), node.number_of(at)}] = {peer->port_guid(),
                                                                  port.peer_port};
      }
    }
  });
  return book;
}

}  // namespace

struct Registrar::Outcome {
  struct Change {
    Guid port;
    Lid lid;
    std::uint8_t lmc = 0;
  };

  TopologyPtr topology;
  std::uint64_t term;
  /// The graph revision that the assignment is good for.
  std::uint64_t graph;
  Task done;
  /// Its book is empty if that has not changed.
  LidAssignment assignment;
  /// The ports that lose their LID to another, and then those that get one.
  std::vector<Change> changes;
  std::size_t applied = 0;
};

Registrar::Registrar(const Surroundings& surroundings, DeviceContext& context)
    : loop_{surroundings.loop},
      workers_{surroundings.workers},
      store_{surroundings.store},
      context_{context} {}

void Registrar::load(Task done) {
  if (is_saving_ || book_is_unsaved_) return done();  // what is in memory is newer
  workers_.compute(
      [&store = store_, quiet = has_loaded_] {
        std::vector<std::string> warnings;
        StoredState state = store.load(warnings);
        for (const std::string& warning : warnings) {
          if (!quiet) spdlog::warn("{}", warning);
        }
        return state;
      },
      [this, done = std::move(done)](StoredState state) {
        has_loaded_ = true;
        book_ = std::make_shared<const LidBook>(std::move(state.lids));
        context_.stored_keys = std::make_shared<const KeyBook>(std::move(state.keys));
        done();
      });
}

void Registrar::reset() {
  ++term_;
  is_first_of_term_ = true;
  assigned_graph_.reset();
}

bool Registrar::has_work() const {
  const Inventory& inventory = context_.inventory;
  if (inventory.has_devices_without_lids()) return assigned_graph_ != inventory.graph_revision();
  context_.problems.resolve({Topic::kLids});
  return false;
}

void Registrar::assign_lids(TopologyPtr topology, bool trusts_ports, Task done) {
  LidOptions options = context_.options->lids;
  options.reassign_lids = options.reassign_lids && !has_assigned_;
  trusts_ports = trusts_ports && is_first_of_term_ && !options.honor_guid2lid_file;
  const auto outcome = std::make_shared<Outcome>(
      Outcome{std::move(topology), term_, context_.inventory.graph_revision(), std::move(done)});
  workers_.submit(
      [outcome, options, trusts_ports, before = book_] {
        LidBook book = options.reassign_lids ? LidBook{} : *before;
        if (trusts_ports) yield_to_ports(book, *outcome->topology);
        LidAssignment& assignment = outcome->assignment;
        assignment = weft::assign_lids(*outcome->topology, std::move(book), options);
        for (const auto& [guid, range] : *before) {
          if (!assignment.book.contains(guid)) outcome->changes.push_back({guid});
        }
        for (const LidGrant& grant : assignment.grants) {
          outcome->changes.push_back(
              {outcome->topology->find(grant.node)->port_guid(), grant.lid, grant.lmc});
        }
        if (assignment.book == *before) assignment.book.clear();
      },
      [this, outcome] { grant_some(outcome); });
}

void Registrar::grant_some(const std::shared_ptr<Outcome>& outcome) {
  if (outcome->term != term_) return outcome->done();
  Inventory& inventory = context_.inventory;
  const bool is_current = outcome->graph == inventory.graph_revision();
  const std::size_t end = std::min(outcome->applied + kLidsGrantedAtOnce, outcome->changes.size());
  while (outcome->applied < end) {
    const Outcome::Change& change = outcome->changes[outcome->applied++];
    inventory.set_lid(change.port, change.lid, change.lmc);
  }
  if (is_current) outcome->graph = inventory.graph_revision();
  if (end < outcome->changes.size()) return loop_.post([this, outcome] { grant_some(outcome); });
  assigned_graph_ = outcome->graph;
  keep_book(*outcome);
  outcome->done();
}

void Registrar::keep_book(Outcome& outcome) {
  LidAssignment& assignment = outcome.assignment;
  has_assigned_ = true;
  is_first_of_term_ = false;
  if (!assignment.refused.empty()) {
    context_.problems.raise(
        {Topic::kLids},
        fmt::format("No LIDs are left for {} ports, which stay inactive; the first is {}. At LMC "
                    "{} each host takes {} LIDs",
                    assignment.refused.size(),
                    outcome.topology->find(assignment.refused.front())->label(),
                    context_.options->lids.lmc, 1 << context_.options->lids.lmc));
  }
  if (assignment.book.empty()) return;
  let_go(workers_,
         std::exchange(book_, std::make_shared<const LidBook>(std::move(assignment.book))));
  book_is_unsaved_ = true;
  save();
}

void Registrar::store_keys(TopologyPtr topology) {
  if (context_.options->keys.m_key != SecretKey{} || !context_.stored_keys->m_keys.empty()) {
    keys_to_save_ = std::move(topology);
  }
  save();
}

// One save at a time, so that an older book never lands last. A failed one is tried again after
// the next sweep.
void Registrar::save() {
  if (is_saving_ || (!book_is_unsaved_ && !keys_to_save_)) return;
  is_saving_ = true;
  using Saved = std::pair<Result<>, std::shared_ptr<const KeyBook>>;
  const auto lids = std::exchange(book_is_unsaved_, false) ? book_ : nullptr;
  workers_.compute(
      [&store = store_, lids, topology = std::move(keys_to_save_), keys = context_.stored_keys,
       key = context_.options->keys.m_key]() -> Saved {
        Result<> outcome = lids ? store.save(*lids) : Result<>{};
        if (!outcome || !topology) return {outcome, keys};
        auto fresh = std::make_shared<const KeyBook>(with_present_ports(*keys, *topology, key));
        if (*fresh != *keys) outcome = store.save(*fresh);
        return {outcome, outcome ? fresh : keys};
      },
      [this, lids](const Saved& saved) {
        is_saving_ = false;
        context_.stored_keys = saved.second;
        if (!saved.first) {
          book_is_unsaved_ = book_is_unsaved_ || lids != nullptr;
          return context_.problems.raise({Topic::kStorage}, saved.first.error().message);
        }
        context_.problems.resolve({Topic::kStorage});
        save();
      });
}

}  // namespace weft
