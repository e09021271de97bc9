#include "actors/explorer.hpp"
#include "weft/actors/subnet_manager.hpp"

namespace weft {
namespace {

class Surveyor {
 public:
  Surveyor(EventLoop& loop, MadPort& port, const Options& options,
           std::function<void(Result<Survey>)> done)
      : check_timer_{loop.make_timer([this] { check(); })},
        fabric_{loop, port, std::make_shared<const Options>(options),
                [this] {
                  if (done_ && !check_timer_->is_set()) check_timer_->fire_after({});
                }},
        done_{std::move(done)} {
    fabric_.context.reads_tables = true;
    fabric_.discovery.start();
  }

 private:
  void check() {
    if (fabric_.workload.busy(Purpose::kReading)) return;
    if (fabric_.discovery.settle()) return check_timer_->fire_after({});
    const auto done = std::exchange(done_, nullptr);
    Inventory& inventory = fabric_.inventory;
    if (inventory.local() == nullptr) return done(fail("the local port does not answer SMPs"));
    inventory.for_each_device([](DeviceActor& device) {
      Node& node = device.edit_node();
      const Lid lid = node.end_port().info.get(PortInfo::kLid);
      node.lid = is_unicast(lid) ? lid : kNoLid;
      node.lmc = node.end_port().info.get(PortInfo::kLmc);
    });
    Survey survey{inventory.snapshot(fabric_.context.options->ports),
                  std::vector<Lft>(inventory.switch_slots()), fabric_.problems.list()};
    inventory.for_each_switch([&](const SwitchActor& each) {
      survey.lfts[each.ref().index] = each.installed_lft().table;
    });
    done(std::move(survey));
  }

  std::unique_ptr<Timer> check_timer_;
  Explorer fabric_;
  std::function<void(Result<Survey>)> done_;
};

}  // namespace

std::shared_ptr<void> survey_fabric(EventLoop& loop, MadPort& smp_port, const Options& options,
                                    std::function<void(Result<Survey>)> done) {
  return std::make_shared<Surveyor>(loop, smp_port, options, std::move(done));
}

}  // namespace weft
