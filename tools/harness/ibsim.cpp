#include "harness/ibsim.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "weft/base/text.hpp"
#include "weft/fabric/topology_file.hpp"

namespace weft::harness {
namespace {

constexpr std::string_view kIbsimPrompt = "sim> ";

// ibsim allocates its tables up front, and its default sizes are small.
Words ibsim_command(const Topology& topology) {
  std::size_t ports = 1;
  topology.for_each_node(
      [&](NodeRef, const Node& node) { ports += node.info.get(NodeInfo::kPortCount) + 1U; });
  const std::size_t switches = topology.switches.size() + 1;
  return {"ibsim",
          "--start",
          fmt::format("--Linearcap={}", kMaxUnicastLid.value() + 1),
          fmt::format("--Nodes={}", switches + topology.hosts.size()),
          fmt::format("--Switches={}", switches),
          fmt::format("--Ports={}", ports),
          "fabric.topo"};
}

Clock::time_point tap_time(std::int64_t count) {
  return Clock::time_point{std::chrono::nanoseconds{count}};
}

const Node* addressee(const Topology& topology, const TappedWrite& write) {
  const Node* node = topology.find(topology.manager);
  for (std::size_t hop = 1; node != nullptr && hop <= write.hop_count; ++hop) {
    node = topology.find(node->port(PortNum{write.path[hop]}).peer);
  }
  return node;
}

}  // namespace

Result<std::unique_ptr<Ibsim>> Ibsim::start(const Topology& topology) {
  auto simulator = std::make_unique<Ibsim>();
  if (const Result<> booted = simulator->boot(topology); !booted) return booted.error();
  return simulator;
}

Ibsim::~Ibsim() {
  if (counters_ != nullptr) munmap(counters_, sizeof(TapCounters));
}

Result<> Ibsim::boot(const Topology& topology) {
  const Result<std::string> umad2sim = find_umad2sim();
  if (!umad2sim) return umad2sim.error();
  const Result<std::string> tap = find_helper("libweft_tap.so");
  if (!tap) return tap.error();
  if (Result<> laid_out = lay_out(topology); !laid_out) return laid_out;
  if (Result<> mapped = map_counters(); !mapped) return mapped;
  // The preload reads past the end of its own buffers.
  Result<> done = folder().write("asan.supp", "interceptor_via_lib:libumad2sim.so\n");

  const std::string socket_name =
      "IBSIM_SOCKNAME=" + folder().path().substr(folder().path().rfind('/') + 1);
  const char* asan = std::getenv("ASAN_OPTIONS");
  client_environment_ = {socket_name, "LD_PRELOAD=" + *umad2sim, "SIM_HOST=",
                         fmt::format("ASAN_OPTIONS={}:verify_asan_link_order=0:suppressions={}",
                                     asan != nullptr ? asan : "", folder().path_of("asan.supp"))};
  // LD_PRELOAD cannot name a path with a space in it, but the search path can.
  const Words environment{socket_name, "LD_PRELOAD=libweft_tap.so",
                          "LD_LIBRARY_PATH=" + tap->substr(0, tap->rfind('/')),
                          fmt::format("{}=tap", TapCounters::kFileVariable)};
  if (done) done = start_process(ibsim_command(topology), environment);
  // The first prompt comes before the sockets are open, and the answer to a command after.
  if (done) done = wait_for_output(kIbsimPrompt);
  return done ? console("") : done;
}

Result<> Ibsim::map_counters() {
  Result<> made = folder().write("tap", "");
  if (!made) return made;
  const int file = open(folder().path_of("tap").c_str(), O_RDWR | O_CLOEXEC);
  void* memory =
      ftruncate(file, sizeof(TapCounters)) == 0
          ? mmap(nullptr, sizeof(TapCounters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return fail("{}: cannot map", folder().path_of("tap"));
  counters_ = static_cast<TapCounters*>(memory);
  return {};
}

void Ibsim::attach(Launch& launch, const Node* host) const {
  if (host != nullptr) launch.environment.push_back("SIM_HOST=" + topology_id(*host));
  launch.environment.insert(launch.environment.end(), client_environment_.begin(),
                            client_environment_.end());
}

Result<> Ibsim::console(const std::string& command) {
  const std::size_t before = process().output().size();
  last_typed_ = Clock::now();
  if (!process().type(command)) return process().failure();
  if (Result<> done = wait_for_output(kIbsimPrompt, before); !done) return done;
  const std::string answer = process().output().substr(before);
  for (const std::string_view line : split(answer, "\n")) {
    if (line.starts_with("# ") || line.starts_with("command '")) {
      return fail("ibsim refused {}: {}", command, line);
    }
  }
  return {};
}

// ibsim serves no SMP while it works through a file of commands.
Result<Clock::time_point> Ibsim::set_up(const Topology& topology, std::span<const FaultSite> sites,
                                        bool up) {
  std::string commands;
  for (const FaultSite& site : sites) {
    commands += fmt::format("{} {}\n", up ? "ReLink" : "Unlink",
                            console_name(*topology.find(site.node), site.port));
  }
  Result<> done = folder().write("commands", commands);
  if (done) done = console("!commands");
  if (!done) return done.error();
  return last_typed_;
}

Traffic Ibsim::traffic() const {
  return {counters_->gets, counters_->sets, counters_->lft_sets, tap_time(counters_->last_smp),
          tap_time(counters_->last_set)};
}

void Ibsim::reset_traffic() {
  counters_->gets = counters_->sets = counters_->lft_sets = 0;
  counters_->last_smp = counters_->last_set = 0;
}

Result<> Ibsim::record_lft_writes(bool on) {
  counters_->is_recording = on;
  writes_taken_ = counters_->recorded;
  return {};
}

Result<std::vector<LftWrite>> Ibsim::take_lft_writes(const Topology& topology) {
  const std::uint64_t recorded = counters_->recorded;
  const auto& ring = counters_->writes;
  if (recorded - writes_taken_ > ring.size()) return fail("wrote over {} blocks", ring.size());
  std::vector<LftWrite> writes;
  for (; writes_taken_ < recorded; ++writes_taken_) {
    const TappedWrite& write = ring[writes_taken_ % ring.size()];
    if (const Node* node = addressee(topology, write)) {
      writes.push_back({tap_time(write.time), node->node_guid(), write.block, write.ports});
    }
  }
  return writes;
}

std::string console_name(const Node& node, std::optional<PortNum> port) {
  return fmt::format("\"{}\"{}", topology_id(node), port ? fmt::format("[{}]", *port) : "");
}

}  // namespace weft::harness
