#include "actors/failover/read_back.hpp"

#include <spdlog/spdlog.h>

namespace weft {

ReadBack::ReadBack(EventLoop& loop, FabricReader& fabric)
    : fabric_{fabric},
      walk_{loop, fabric.context, Purpose::kPeriodic, std::bind_front(&ReadBack::visit, this)} {}

void ReadBack::start(bool reads_hosts) {
  reads_hosts_ = reads_hosts;
  stage_ = Stage::kTables;
  walk_.start(fabric_.inventory.slots());
}

void ReadBack::stop() {
  stage_ = Stage::kDone;
  walk_.stop();
}

void ReadBack::advance() {
  if (!is_under_way() || fabric_.workload.busy(Purpose::kPeriodic)) return;
  stage_ = stage_ == Stage::kTables ? Stage::kLinks : Stage::kDone;
  is_under_way() ? walk_.start(fabric_.inventory.slots())
                 : spdlog::info("The whole fabric has been read back");
}

void ReadBack::visit(DeviceActor& device) const {
  if (!device.standing().complete) return;
  if (stage_ == Stage::kLinks) {
    // The warm start has read SwitchInfo and port 0.
    if (reads_hosts_ && device.ref().is_host()) {
      device.read_port(device.own_port(), Purpose::kPeriodic);
    }
    device.port_reader().read(PortNum{1}, Purpose::kPeriodic, device.node().ports.size() - 1);
    static_cast<SmpHandler&>(device.node_reader()).audit();
  } else if (SwitchActor* each = as_switch(&device)) {
    static_cast<SmpHandler&>(each->lft()).audit();
  }
}

}  // namespace weft
