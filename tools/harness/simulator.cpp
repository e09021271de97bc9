#include "harness/simulator.hpp"

#include <algorithm>
#include <utility>

#include "weft/fabric/topology_file.hpp"

namespace weft::harness {
namespace {

// Threads are looked at one by one, and work passes between them or rests on a short timer, so one
// look may miss it.
constexpr int kLooksWithoutWork = 3;

}  // namespace

Result<> Simulator::lay_out(const Topology& topology) {
  auto folder = ScratchFolder::create();
  if (!folder) return folder.error();
  folder_ = *std::move(folder);
  return folder_->write("fabric.topo", format_topology(topology));
}

Result<> Simulator::start_process(Words command, Words environment) {
  auto process = Process::start({std::move(command), folder_->path(), std::move(environment),
                                 folder_->path_of("simulator.out")});
  if (!process) return process.error();
  process_ = *std::move(process);
  return {};
}

Result<> Simulator::wait_for_output(std::string_view text, std::size_t skipped) const {
  const auto is_there = [&] { return process_->output().find(text, skipped) != std::string::npos; };
  // ibsim takes minutes to load the largest fabrics.
  const bool ended =
      wait_until([&] { return is_there() || process_->status(); }, std::chrono::hours{1});
  if (ended && is_there()) return {};
  return process_->failure();
}

Launch Simulator::client(Words command, Words environment, const Node* host) {
  environment.push_back("OSM_CACHE_DIR=" + folder_->path());
  environment.push_back("OSM_TMP_DIR=" + folder_->path());
  Launch launch{std::move(command), folder_->path(), std::move(environment),
                folder_->path_of(fmt::format("client{}.out", ++clients_started_))};
  attach(launch, host);
  return launch;
}

Result<> Simulator::wait_until_quiet(const Process& manager, Clock::duration quiet,
                                     Clock::duration limit, Background background) const {
  const std::uint64_t polls = background.polls;
  std::uint64_t smps_then = traffic().smps();
  Clock::time_point since = Clock::now();
  Clock::duration cpu_then = manager.cpu_time();
  int idle_looks = 0;
  const auto is_over = [&] {
    if (manager.status() || process_->status()) return true;
    if (manager.cpu_time() - cpu_then > quiet * background.processor) {
      since = Clock::now();
      cpu_then = manager.cpu_time();
    }
    if (Clock::now() - since < quiet) return false;
    // On a busy machine, either may be waiting for a core or for the disk.
    const bool has_work = manager.is_runnable() || process_->is_runnable();
    const Traffic seen = traffic();
    if (seen.smps() - std::exchange(smps_then, seen.smps()) > polls) {
      since = std::max(since, polls == 0 ? seen.last_smp : Clock::now());
    }
    idle_looks = has_work || Clock::now() - since < quiet ? 0 : idle_looks + 1;
    return idle_looks >= kLooksWithoutWork;
  };
  if (!wait_until(is_over, limit)) {
    return fail("still busy after {} s", std::chrono::ceil<std::chrono::seconds>(limit).count());
  }
  if (process_->status()) return process_->failure();
  if (manager.status()) return manager.failure();
  return {};
}

}  // namespace weft::harness
