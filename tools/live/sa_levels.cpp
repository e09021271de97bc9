#include "sa_levels.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "weft/wire/path_query.hpp"

namespace weft::live {
namespace {

class LevelQuestions {
 public:
  LevelQuestions(MadPort& port, const Topology& topology, std::function<void(Result<LaneMap>)> done)
      : port_{port}, done_{std::move(done)} {
    sa_.lid = topology.find(topology.manager)->end_port().info.get(PortInfo::kMasterSmLid);
    lanes_.service_levels.resize(topology.switches.size());
    const std::size_t row_size = topology.top_lid().value() + std::size_t{1};
    topology.for_each_node([&](NodeRef ref, const Node& node) {
      const NodeRef leaf = node.end_port().peer;
      if (!ref.is_host() || !leaf.is_switch() || node.lid == kNoLid) return;
      for (unsigned offset = 0; offset < node.lid_count(); ++offset)
        targets_.emplace_back(node.lid.value() + offset);
      if (lanes_.service_levels[leaf.index].empty()) sources_.push_back({leaf.index, node.lid});
      lanes_.service_levels[leaf.index].resize(row_size);
    });
  }

  void start() {
    constexpr std::size_t kMostQuestions = 10'000'000;
    if (sa_.lid == kNoLid) return finish(fail("the local port knows of no subnet manager"));
    if (total() > kMostQuestions) {
      return finish(
          fail("--ask-sa would take {} queries, and the limit is {}", total(), kMostQuestions));
    }
    port_.listen([this](const Arrival& arrival) { hear(arrival); });
    ask_more();
  }

 private:
  struct Source {
    SwitchIndex at;
    Lid lid;
  };

  std::size_t total() const { return sources_.size() * targets_.size(); }

  // The SA has a fabric to serve, so few questions wait there at a time.
  void ask_more() {
    constexpr std::size_t kWindow = 8;
    for (; next_ < total() && open_.size() < kWindow; ++next_) {
      const Mad mad = path_query(next_, sources_[next_ / targets_.size()].lid,
                                 targets_[next_ % targets_.size()]);
      if (!port_.send(mad.bytes, sa_, {std::chrono::seconds{1}, 3}))
        return finish(fail("cannot send to the SA"));
      open_.insert(next_);
    }
    if (!open_.empty()) return;
    if (total() > 0 && lowest_ > highest_) return finish(fail("the SA gave no path at all"));
    lowest_ = std::min(lowest_, highest_);
    for (auto& row : lanes_.service_levels) {
      for (std::uint8_t& level : row) level = std::max(level, lowest_);
    }
    lanes_.range = {lowest_, static_cast<std::uint8_t>(highest_ - lowest_ + 1)};
    finish(std::move(lanes_));
  }

  void hear(const Arrival& arrival) {
    if (!done_ || arrival.bytes.size() < Mad::kHeaderSize) return;
    const auto number =
        static_cast<std::uint32_t>(SaHeader::kTransactionIdLow.read(arrival.bytes.data()));
    if (open_.erase(number) == 0) return;
    if (arrival.timed_out) return finish(fail("the SA at LID {} does not answer", sa_.lid));
    const auto status = SaHeader::kStatus.read(arrival.bytes.data());
    if (status == mad_status::kOk && arrival.bytes.size() >= SaHeader::kSize + PathRecord::kSize) {
      const auto level = static_cast<std::uint8_t>(
          PathRecord::kServiceLevel.read(&arrival.bytes[SaHeader::kSize]));
      lanes_.service_levels[sources_[number / targets_.size()].at]
                           [targets_[number % targets_.size()].value()] = level;
      lowest_ = std::min(lowest_, level);
      highest_ = std::max(highest_, level);
    } else if (status != sa_status::kNoRecords) {  // Hosts that share no partition have no path.
      return finish(fail("the SA refused a PathRecord query with status {:#06x}", status));
    }
    ask_more();
  }

  void finish(Result<LaneMap> result) { std::exchange(done_, nullptr)(std::move(result)); }

  MadPort& port_;
  std::function<void(Result<LaneMap>)> done_;
  MadAddress sa_{.queue_pair = 1};
  std::vector<Source> sources_;
  std::vector<Lid> targets_;
  std::uint32_t next_ = 0;
  std::set<std::uint32_t> open_;
  LaneMap lanes_;
  std::uint8_t lowest_ = 15;
  std::uint8_t highest_ = 0;
};

}  // namespace

std::shared_ptr<void> ask_service_levels(EventLoop& loop, MadPort& sa_port,
                                         const Topology& topology,
                                         std::function<void(Result<LaneMap>)> done) {
  const auto questions = std::make_shared<LevelQuestions>(sa_port, topology, std::move(done));
  loop.post([questions] { questions->start(); });
  return questions;
}

}  // namespace weft::live
