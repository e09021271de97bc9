#include "weft/state/recovered_state.hpp"

namespace weft {
namespace {

// The longer a fabric has had no master, the likelier that something unseen has happened to it.
constexpr std::chrono::minutes kOldestStoredState{10};

constexpr std::string_view kUnheard = "the master may have gone on unheard";

Result<> check_progress(const StateSummary& summary, std::uint64_t serial) {
  if (summary.fabric_serial == serial && summary.is_settled != 0) return {};
  return fail("the master ended in the middle of a change, which may be lost");
}

// A sweep that the state missed may have changed SLs, which cannot be read from the fabric.
Result<> check_fitness(const RecoveredState& found, std::uint64_t term) {
  const SubnetState& state = *found.state;
  if (state.summary.term != term) return fail("it is not the last master's");
  const Engine engine = state.summary.engine;
  const bool has_lanes =
      !state.lanes.empty() || engine == Engine::kLash || engine == Engine::kDfsssp;
  return has_lanes ? found.tables : Result<>{};
}

// What the lost batches did is unknown, but drains and SLs are better old than gone.
Result<RecoveredState> salvage(std::string_view file, const Error& damage, TimePoint now) {
  const Result<SubnetStatePtr> state = read_journal(undamaged_part(file));
  if (!state) return damage;
  const Error reason = fail("it is damaged: {}", damage.message);
  return RecoveredState{.state = *state,
                        .source = "stored",
                        .fitness = reason,
                        .tables = reason,
                        .clocks = {stored_time(now), now},
                        .is_salvaged = true};
}

}  // namespace

Result<RecoveredState> recover_from(JournalStore& store, TimePoint now) {
  const Result<std::string> file = store.read_journal();
  if (!file) return file.error();
  if (file->empty()) return RecoveredState{};
  const Result<SubnetStatePtr> state = read_journal(*file);
  if (!state) return salvage(*file, state.error(), now);
  const StateSummary& summary = (*state)->summary;
  const Marks& marks = store.marks();
  const bool is_final = summary.is_final != 0 && (marks.term == 0 || marks.term == summary.term);
  RecoveredState found{.state = *state, .source = "stored", .clocks = {stored_time(now), now}};
  found.tables =
      check_progress(summary, is_final ? summary.fabric_serial : marks.fabric_serial.load());
  found.fitness = check_fitness(found, is_final ? summary.term : marks.term.load());
  // A master that stands down and lives on leaves no serial, and is not the last.
  if (found.fitness && !is_final && marks.fabric_serial == 0) found.fitness = found.tables;
  const StoredTime last = is_final ? summary.written_at : marks.alive_at.load();
  if (found.fitness && (last > stored_time(now) || last < stored_time(now - kOldestStoredState))) {
    found.fitness = fail("it is more than {} minutes old", kOldestStoredState.count());
  }
  for (std::size_t bucket = 0; bucket < Marks::kLidBuckets; ++bucket) {
    found.doubted[bucket] = marks.by_lid[bucket] > summary.registration_serial;
  }
  return found;
}

RecoveredState recover_from(const Mirror& mirror, TimePoint now) {
  const StateSummary& summary = mirror.state->summary;
  RecoveredState found{.state = mirror.state, .source = "mirrored", .clocks = mirror.heard};
  found.tables = check_progress(summary, mirror.fabric_serial);
  if (found.tables && mirror.is_in_doubt) found.tables = fail("{}", kUnheard);
  found.fitness = check_fitness(found, mirror.term);
  if (found.fitness && mirror.heard.ours + kOldestMirror < now)
    found.fitness = fail("{}", kUnheard);
  // The master answers a host before it tells its standbys.
  if (summary.is_final == 0) found.doubted.set();
  return found;
}

Result<> check_premises(const SubnetState& state, const LidBook& lids, const Options& options) {
  if (state.summary.options_digest != options_digest(options) || options.routing.table_files) {
    return fail("the options for LIDs or routes differ, or name table files");
  }
  Result<> outcome;
  state.topology.for_each_node([&](NodeRef, const Node& node) {
    const auto entry = lids.find(node.port_guid());
    if ((entry != lids.end() ? entry->second.first : kNoLid) != node.lid) {
      outcome = fail("guid2lid differs from it for port {}", node.port_guid());
    }
  });
  return outcome;
}

}  // namespace weft
