#include "model/simulation.hpp"
#include "steps.hpp"
#include "target.hpp"
#include "weft/fabric/generators.hpp"
#include "weft/state/mirror_wire.hpp"

// A master and its standby, with a fault between them. Each step changes the next mirror MAD of its
// method and attribute. A status is signed again, as any host can do under the
// well-known sm_key. What lies behind the seal of a frame is for the target "journal".
namespace weft::fuzz {
namespace {

class MirrorGarbler {
 public:
  explicit MirrorGarbler(std::vector<Step> steps) : steps_{std::move(steps)} {}

  /// False if the MAD is to be lost.
  bool operator()(Mad& mad) {
    if (mad.get(Mad::kClass) != kMirrorClass || next_ == steps_.size()) return true;
    const Step& step = steps_[next_];
    const Mad noise = step.mad();
    if (noise.get(Mad::kIsResponse) != mad.get(Mad::kIsResponse) ||
        noise.get(Mad::kAttribute) != mad.get(Mad::kAttribute) ||
        passed_++ < step.get(Step::kSender)) {
      return true;
    }
    ++next_;
    passed_ = 0;
    mad.set(Mad::kStatus, noise.get(Mad::kStatus));
    if (!mad.get(Mad::kIsResponse)) mad.set(Mad::kMethod, noise.get(Mad::kMethod));
    for (std::size_t at = Mad::kModifier.offset / 8; at < Mad::kSize; ++at) {
      mad.bytes[at] ^= noise.bytes[at];
    }
    if (mad.get(Mad::kAttribute) == kMirrorStatus) mad = MirrorSeal{kWellKnownKey}.sign(mad);
    return !step.get(Step::kTimedOut);
  }

 private:
  std::vector<Step> steps_;
  std::size_t next_ = 0;
  unsigned passed_ = 0;
};

void fuzz_mirror(std::string_view input) {
  using std::chrono::milliseconds;
  static const Topology topology = *generate_fabric("tree2:4");
  model::Fabric fabric{topology};
  fabric.on_gmp = MirrorGarbler{steps_in(input)};
  model::SimManager master{fabric, {.election = {.priority = 9}}};
  require(master.settles_within(milliseconds{5000}), "the fabric comes up");
  model::SimManager standby{fabric, fabric.hosts().back()};
  fabric.run_for(milliseconds{300});
  // Not on the standby's directed route, whose loss would leave the mirror too old to be used.
  fabric.unplug(fabric.trunks().front());
  fabric.run_for(milliseconds{400});
  require(master->state() == SmState::kMaster && standby->state() != SmState::kMaster,
          "the master stays the only one");
  require(master.health().is_healthy(), "the master is not held up");
  input.size() % 2 == 0 ? master.stop() : master.kill();
  require(standby.becomes(SmState::kMaster, milliseconds{10'000}) &&
              standby.settles_within(milliseconds{10'000}),
          "the standby takes over");
}

std::vector<std::string> mirror_seeds() {
  std::vector<std::string> seeds;
  for (const Method method : {Method::kGet, Method::kSet, Method::kGetResponse}) {
    for (const AttributeId attribute : {kMirrorStatus, kMirrorData}) {
      const Mad mad = Mad{}.set(Mad::kMethod, method).set(Mad::kAttribute, attribute);
      seeds.push_back(step_of(mad, 0) + step_of(mad, 3));
    }
  }
  return seeds;
}

}  // namespace

Target mirror_target() { return {"mirror", fuzz_mirror, mirror_seeds}; }

}  // namespace weft::fuzz
