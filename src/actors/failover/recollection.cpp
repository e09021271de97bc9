#include "actors/failover/recollection.hpp"

namespace weft {
namespace {

// The longer a fabric has had no master, the likelier that something unseen has happened to it.
constexpr std::chrono::minutes kOldestStoredState{10};

Result<> check_progress(const StateSummary& summary, std::uint64_t term, std::uint64_t serial) {
  if (summary.term != term) return fail("it is not the last master's");
  if (summary.fabric_serial != serial || summary.is_settled == 0) {
    return fail("the master ended in the middle of a change, which may be lost");
  }
  return {};
}

Result<> check_against_marks(const StateSummary& summary, const Marks& marks, TimePoint now) {
  const bool is_final = summary.is_final != 0 && (marks.term == 0 || marks.term == summary.term);
  Result<> progress = is_final ? check_progress(summary, summary.term, summary.fabric_serial)
                               : check_progress(summary, marks.term, marks.fabric_serial);
  if (!progress) return progress;
  const StoredTime last = is_final ? summary.written_at : marks.alive_at.load();
  if (last > stored_time(now) || last < stored_time(now - kOldestStoredState)) {
    return fail("it is more than {} minutes old", kOldestStoredState.count());
  }
  return {};
}

}  // namespace

Result<Recollection> recollect_from(JournalStore& store, TimePoint now) {
  const Result<std::string> file = store.read_journal();
  if (!file) return file.error();
  if (file->empty()) return Recollection{};
  const Result<SubnetStatePtr> state = read_journal(*file);
  if (!state) return state.error();
  const StateSummary& summary = (*state)->summary;
  const Marks& marks = store.marks();
  Recollection found{
      *state, "stored", check_against_marks(summary, marks, now), {stored_time(now), now}};
  for (std::size_t bucket = 0; bucket < Marks::kLidBuckets; ++bucket) {
    found.doubted[bucket] = marks.by_lid[bucket] > summary.registration_serial;
  }
  return found;
}

Recollection recollect_from(const Mirror& mirror, TimePoint now) {
  const StateSummary& summary = mirror.state->summary;
  Recollection found{mirror.state, "mirrored",
                     check_progress(summary, mirror.term, mirror.fabric_serial), mirror.heard};
  if (found.fitness && (mirror.is_in_doubt || mirror.heard.ours + kOldestMirror < now)) {
    found.fitness = fail("the master may have gone on unheard");
  }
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
