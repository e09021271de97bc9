#include "actors/discovery/survey.hpp"

#include "actors/discovery/admission.hpp"
#include "weft/wire/virtualization_info.hpp"

namespace weft {
namespace {

class Surveyor {
 public:
  Surveyor(EventLoop& loop, MadPort& port, const SurveySettings& settings,
           std::function<void(Result<Survey>)> done)
      : check_timer_{loop.make_timer([this] { check(); })},
        fabric_{loop, port, mastership_, std::make_shared<const Options>(settings.options),
                [this] {
                  if (done_ && !check_timer_->is_set()) check_timer_->fire_after({});
                }},
        done_{std::move(done)} {
    fabric_.settings.stored_keys = std::make_shared<const KeyBook>(settings.keys);
    fabric_.settings.local_port = settings.local_port;
    fabric_.discovery.start();
  }

 private:
  void check() {
    fabric_.settle(true);
    if (!done_ || fabric_.workload.busy_or_lagging(Purpose::kReading)) return;
    const auto done = std::exchange(done_, nullptr);
    if (fabric_.inventory.local() == nullptr) {
      return done(fail("the local port does not answer SMPs"));
    }
    reader_.admit_as_found();
    done(reader_.take());
  }

  std::unique_ptr<Timer> check_timer_;
  Mastership mastership_{Role::kObserving};
  FabricReader fabric_;
  SurveyReader reader_{fabric_};
  std::function<void(Result<Survey>)> done_;
};

}  // namespace

SurveyReader::SurveyReader(FabricReader& fabric) : fabric_{fabric} {
  fabric.events.listen(std::bind_front(&SurveyReader::on_event, this));
}

void SurveyReader::on_event(DeviceActor& device, const DeviceEvent& event) {
  using enum DeviceEvent::Kind;
  if (!device.standing().present) return;
  if (event.kind == kReadsDone || event.kind == kDrifted || event.kind == kDriftedAgain) {
    take_lid_as_found(device);
  }
  if (event.kind != kReadsDone) return;
  device.pkeys().read_as_found(Purpose::kReading, false);
  if (!has_virtualization_info(device.node().info, device.node().end_port().info) ||
      !virtualized_.try_emplace(device.ref()).second) {
    return;
  }
  device.queries().ask({.purpose = Purpose::kReading,
                        .attribute = VirtualizationInfo::kAttribute,
                        .on_reply = [this](DeviceActor& port, const SmpReply& reply) {
                          virtualized_[port.ref()] =
                              reply.answered() && VirtualizationInfo::from(reply.data).has_guests();
                        }});
}

void SurveyReader::take_lid_as_found(const DeviceActor& device) {
  const Node& node = device.node();
  const PortInfo& port = node.end_port().info;
  const Lid lid = is_unicast(port.get(PortInfo::kLid)) ? port.get(PortInfo::kLid) : kNoLid;
  if (lid != node.lid || port.get(PortInfo::kLmc) != node.lmc) {
    fabric_.inventory.set_lid(device.guid(), lid, port.get(PortInfo::kLmc));
  }
}

// No sweep follows, so an empty one takes them off the list that the next admission goes through.
void SurveyReader::admit_as_found() {
  Inventory& inventory = fabric_.inventory;
  admit(inventory, Scope::kEverything);
  inventory.begin_sweep(Scope::kEverything);
  inventory.end_sweep(true);
}

Survey SurveyReader::take() const {
  const Inventory& inventory = fabric_.inventory;
  Survey survey{fabric_.snapshots.take(), std::vector<Lft>(inventory.switch_slots()),
                fabric_.problems.list()};
  inventory.for_each_switch([&](const SwitchActor& each) {
    if (!each.standing().admitted) return;
    if (each.adaptive_routing().is_on()) return survey.adaptive_switches.push_back(each.ref());
    survey.lfts[each.ref().index] = each.lft().installed(false).table;
  });
  for (const auto& [port, has_guests] : virtualized_) {
    if (has_guests && survey.topology->find(port)) survey.virtualized_ports.push_back(port);
  }
  return survey;
}

std::shared_ptr<void> survey_fabric(EventLoop& loop, MadPort& smp_port,
                                    const SurveySettings& settings,
                                    std::function<void(Result<Survey>)> done) {
  return std::make_shared<Surveyor>(loop, smp_port, settings, std::move(done));
}

}  // namespace weft
