#include "harness/weftsim.hpp"

#include <nlohmann/json.hpp>

#include "weftsim/channel.hpp"

namespace weft::harness {
namespace {

class Weftsim final : public Simulator {
 public:
  explicit Weftsim(const LinkConditions& conditions) : conditions_{conditions} {}

  Result<> boot(const Topology& topology, std::uint64_t seed) {
    if (Result<> laid_out = lay_out(topology); !laid_out) return laid_out;
    const Result<> started =
        start_process({"weftsim", "run", "fabric.topo", "--socket=" + socket(),
                       fmt::format("--seed={}", seed), fmt::format("--loss={}", conditions_.loss),
                       fmt::format("--latency-us={}", conditions_.latency_us),
                       fmt::format("--service-us={}", conditions_.service_us),
                       fmt::format("--queue-depth={}", conditions_.queue_depth)},
                      {"TMPDIR=" + folder().path()});
    return started ? wait_for_output(sim::kSocketVariable) : started;
  }

  Result<Clock::time_point> set_up(const Topology& topology, std::span<const FaultSite> sites,
                                   bool up) override {
    const Clock::time_point start = Clock::now();
    for (const auto& [node, port] : sites) {
      const Guid guid = topology.find(node)->node_guid();
      const Result<> done =
          port ? inject({up ? "replug" : "unplug", fmt::format("{}[{}]", guid, *port)})
               : inject({up ? "power-on" : "power-off", fmt::format("{}", guid)});
      if (!done) return done.error();
    }
    return start;
  }

  Result<> set_hung(const Node& node, bool hung) override {
    return inject({hung ? "hang" : "resume", fmt::format("{}", node.node_guid())});
  }

  Result<> suspend_loss(bool suspended) override {
    return inject({"set", "loss", fmt::format("{}", suspended ? 0 : conditions_.loss)});
  }

  Traffic traffic() const override {
    const Result<std::string> text = ask({"stats"});
    if (!text) return {};  // it has died, which the next wait reports
    const auto stats = nlohmann::json::parse(*text);
    const auto time = [&](const char* key) {
      if (stats.at(key).is_null()) return Clock::time_point{};
      return time_at(stats.at(key).get<double>());
    };
    const nlohmann::json::json_pointer lft_sets{"/by_attribute/LFT/sets"};
    return {stats.at("gets"),
            stats.at("sets"),
            stats.value(lft_sets, std::uint64_t{0}),
            time("last_smp_ms"),
            time("last_set_ms"),
            stats.at("counter_mads"),
            time("first_counter_mad_ms"),
            time("last_counter_mad_ms")};
  }

  // The second answer has no counts to list, so it comes at once and marks the time well.
  void reset_traffic() override {
    if (ask({"stats", "reset"}) && ask({"stats", "reset"})) counting_since_ = Clock::now();
  }

  Result<> record_lft_writes(bool on) override {
    if (const auto done = ask({"lft-writes", on ? "on" : "off"}); !done) return done.error();
    return {};
  }

  Result<std::vector<LftWrite>> take_lft_writes(const Topology& /*topology*/) override {
    const Result<std::string> bytes = ask({"lft-writes", "on"});
    if (!bytes) return bytes.error();
    std::vector<LftWrite> writes;
    for (std::size_t at = 0; at < bytes->size(); at += sizeof(sim::TakenBlock)) {
      const auto taken = sim::from_bytes<sim::TakenBlock>(std::string_view{*bytes}.substr(at));
      writes.push_back({time_at(taken.ms), Guid{taken.node_guid}, taken.block, taken.ports});
    }
    return writes;
  }

 private:
  Clock::time_point time_at(double ms) const {
    const std::chrono::duration<double, std::milli> offset{ms};
    return counting_since_ + std::chrono::duration_cast<Clock::duration>(offset);
  }

  std::string socket() const { return folder().path_of("socket"); }

  void attach(Launch& launch, const Node* host) const override {
    launch.name = launch.command.front();
    if (const auto program = find_program(launch.name)) launch.command.front() = *program;
    Words prefix{"weftsim", "attach", "--socket", socket()};
    if (host != nullptr) prefix.push_back(fmt::format("--at={}", host->port_guid()));
    prefix.emplace_back("--");
    launch.command.insert(launch.command.begin(), prefix.begin(), prefix.end());
  }

  Result<std::string> ask(const Words& words) const {
    std::string request;
    for (const std::string& word : words) request += word + sim::kWordEnd;
    auto reply = sim::ask(sim::connect_to(socket()).get(), sim::kCommand, request);
    if (!reply) return process().failure();
    if (reply->code != 0) return fail("weftsim: {}", reply->body);
    return std::move(reply->body);
  }

  Result<> inject(Words fault) const {
    fault.insert(fault.begin(), "fault");
    if (const Result<std::string> done = ask(fault); !done) return done.error();
    return {};
  }

  LinkConditions conditions_;
  Clock::time_point counting_since_;
};

}  // namespace

Result<std::unique_ptr<Simulator>> start_weftsim(const Topology& topology,
                                                 const LinkConditions& conditions,
                                                 std::uint64_t seed) {
  auto simulator = std::make_unique<Weftsim>(conditions);
  if (const Result<> booted = simulator->boot(topology, seed); !booted) return booted.error();
  return {std::move(simulator)};
}

}  // namespace weft::harness
