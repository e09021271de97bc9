#include <zstd.h>

#include "model/administrator.hpp"
#include "model/hosts.hpp"
#include "model/journal.hpp"
#include "target.hpp"

// The input is a frame before compression, so that no checksum stands between the fuzzer and the
// decoder. A state that passes the checks is then given to a manager to serve from.
namespace weft::fuzz {
namespace {

struct StoppedManager {
  StoppedManager() {
    for (const model::PortId host : fabric.hosts()) hosts.join(host, model::kBroadcastMgid);
    model::SimManager sm{fabric, fabric.manager_port(), {}, setup};
    fabric.run_for(std::chrono::seconds{1});
    // The baseline then has a switch, its links and a host that the topology lacks.
    fabric.power_off(fabric.switches().back());
    fabric.unplug(fabric.hosts().back());
    fabric.run_for(std::chrono::seconds{1});
    sm.stop();
    setup.store = sm.store();
  }

  model::SimFabric fabric{"tree2:4"};
  model::Hosts hosts{fabric};
  model::ManagerSetup setup = model::with_administrator(fabric);
};

void fuzz_journal(std::string_view input) {
  std::string frame(1 + ZSTD_compressBound(input.size()), 'l');
  frame.resize(1 + ZSTD_compress(&frame[1], frame.size() - 1, input.data(), input.size(), 1));
  std::string journal = journal_header();
  if (read_journal(journal + std::string{input})) return;
  append_frame(journal, frame);
  const Result<SubnetStatePtr> state = read_journal(journal);
  if (!state) return;
  require(bool{read_journal(model::journal_of(**state))}, "a state that was read can be written");

  StoppedManager before;
  before.setup.store->journal = journal;
  model::SimManager sm{before.fabric, before.fabric.manager_port(), {}, before.setup};
  sm.falls_quiet_within(std::chrono::seconds{2});
  before.fabric.power_on(before.fabric.switches().back());
  before.fabric.replug(before.fabric.hosts().back());
  before.fabric.run_for(std::chrono::seconds{1});
}

std::vector<std::string> state_seeds() {
  const StoppedManager before;
  const JournalBatch batch = encode_changes({}, **read_journal(before.setup.store->journal));
  const std::string_view packed = std::string_view{batch.frames.back().bytes}.substr(1);
  std::string plain(batch.plain_size, '\0');
  plain.resize(ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()));
  return {plain};
}

}  // namespace

Target state_target() { return {"journal", fuzz_journal, state_seeds}; }

}  // namespace weft::fuzz
