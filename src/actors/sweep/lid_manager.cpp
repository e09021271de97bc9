#include "actors/sweep/lid_manager.hpp"

#include "routing/graph/lid_masks.hpp"
#include "routing/graph/network.hpp"

namespace weft {
namespace {

constexpr std::size_t kLidsGrantedAtOnce = 2048;
// Enough for three retries.
constexpr std::chrono::seconds kLongestWaitForRetries{4};
constexpr std::chrono::milliseconds kRetryCheckPeriod{50};

// A hung port keeps its LID, and only the tables that lead to it show which that is.
void note_lids_out_of_sight(const Inventory& inventory, std::set<Lid>& lids) {
  inventory.for_each_switch([&](const SwitchActor& each) {
    std::optional<PortBits> exits;
    each.for_each_cabled_port([&](PortNum number, const Port& port) {
      if (!may_carry_traffic(port) || each.cable(number).admitted) return;
      (exits ? *exits : exits.emplace()).insert(number.value());
    });
    if (!exits) return;
    for_each_lid_leaving_by(each.lft().installed(false).table, *exits,
                            [&](Lid lid) { lids.insert(lid); });
  });
}

}  // namespace

struct LidManager::Assignment {
  struct Change {
    Guid port;
    Lid lid;
    std::uint8_t lmc = 0;
  };

  TopologyPtr topology;
  /// The graph revision that the assignment is good for.
  std::uint64_t graph;
  /// Its book is empty if that has not changed.
  LidAssignment result;
  /// The ports that lose their LID to another, and then those that get one.
  std::vector<Change> changes;
  std::size_t applied = 0;
  bool awaits_disk = false;
};

LidManager::LidManager(const Environment& environment, FabricReader& fabric, StoredBooks& books,
                       bool trusts_ports)
    : workers_{environment.workers},
      fabric_{fabric},
      books_{books},
      term_{fabric.context.mastership.term()},
      grant_timer_{environment.loop.make_timer(term_.guard([this] { grant_some(); }))},
      retry_timer_{environment.loop.make_timer(term_.guard([this] { await_retries(); }))},
      trusts_ports_{trusts_ports} {}

bool LidManager::assign_if_needed() {
  const Inventory& inventory = fabric_.inventory;
  if (!inventory.has_admitted_without_lids()) fabric_.problems.resolve({Topic::kLids});
  if (!inventory.has_admitted_without_lids() || assigned_graph_ == inventory.graph_revision()) {
    return false;
  }
  LidOptions options = fabric_.context.options().lids;
  options.reassign_lids = options.reassign_lids && books_.is_first_assignment();
  const bool trusts_ports = std::exchange(trusts_ports_, false);
  assignment_ = std::make_shared<Assignment>(
      Assignment{fabric_.snapshots.take(), inventory.graph_revision()});
  note_lids_out_of_sight(inventory, out_of_sight_);
  workers_.submit(
      [work = assignment_, options, trusts_ports, before = books_.lids(),
       suspect = std::vector<Lid>(out_of_sight_.begin(), out_of_sight_.end())] {
        LidAssignment& result = work->result =
            grant_lids(*work->topology, *before, options, trusts_ports, suspect);
        for (const auto& [guid, range] : *before) {
          if (!result.book.contains(guid)) work->changes.push_back({guid});
        }
        for (const LidGrant& grant : result.grants) {
          work->changes.push_back(
              {work->topology->find(grant.node)->port_guid(), grant.lid, grant.lmc});
        }
        if (result.book == *before) result.book.clear();
      },
      term_.guard([this] { store(); }));
  return true;
}

void LidManager::store() {
  LidAssignment& result = assignment_->result;
  books_.note_assignment();
  if (!result.refused.empty()) {
    const unsigned lmc = fabric_.context.options().lids.lmc;
    fabric_.problems.raise(
        {Topic::kLids},
        fmt::format("No LIDs are left for {} ports, which stay inactive; the first is {}. At LMC "
                    "{} each host takes {} LIDs",
                    result.refused.size(),
                    assignment_->topology->find(result.refused.front())->label(), lmc, 1 << lmc));
  }
  if (result.book.empty()) return grant_some();
  if (!fabric_.problems.is_open({Topic::kStorage})) failing_since_.reset();
  assignment_->awaits_disk = true;
  grant_timer_->fire_after(kLongestWaitForDisk);
  books_.keep_lids(std::move(result.book), term_.guard([this, work = assignment_] {
    if (std::exchange(work->awaits_disk, false)) await_retries();
  }));
}

// A write that fails for a moment is waited for. But a disk that stays full, or traffic that is
// being lost, must not keep ports down.
void LidManager::await_retries() {
  const TimePoint now = fabric_.context.loop.now();
  const bool fails = fabric_.problems.is_open({Topic::kStorage});
  failing_since_ = fails ? std::optional{failing_since_.value_or(now)} : std::nullopt;
  if (!fails || now >= *failing_since_ + kLongestWaitForRetries ||
      fabric_.agenda.repair_due_since()) {
    return grant_timer_->fire_after({});
  }
  grant_timer_->cancel();
  retry_timer_->fire_after(kRetryCheckPeriod);
}

void LidManager::grant_some() {
  Assignment& work = *assignment_;
  if (std::exchange(work.awaits_disk, false)) {
    fabric_.problems.raise({Topic::kStorage}, "The LIDs are not on disk: writing guid2lid hangs");
  }
  Inventory& inventory = fabric_.inventory;
  const bool is_current = work.graph == inventory.graph_revision();
  const std::size_t end = std::min(work.applied + kLidsGrantedAtOnce, work.changes.size());
  while (work.applied < end) {
    const Assignment::Change& change = work.changes[work.applied++];
    inventory.set_lid(change.port, change.lid, change.lmc);
  }
  if (is_current) work.graph = inventory.graph_revision();
  if (end < work.changes.size()) return grant_timer_->fire_after({});
  assigned_graph_ = work.graph;
  release_on_worker(workers_, std::exchange(assignment_, nullptr));
  fabric_.agenda.note(Change::kMinor);
}

}  // namespace weft
