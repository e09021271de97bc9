#include "actors/device/smp_handler.hpp"

#include "actors/device/device_actor.hpp"

namespace weft {

SmpHandler::SmpHandler(DeviceActor& device) : device_{device}, place_{device.enrol(*this)} {}

std::optional<DrPath> SmpHandler::path_for(SmpTask /*task*/) const { return device_.path(); }

void SmpHandler::queue(Purpose purpose, std::uint8_t operation, std::uint32_t first,
                       std::size_t count) {
  device_.sender().queue({purpose, place_, operation, 0, first}, count);
}

void SmpHandler::hasten(Purpose purpose, std::uint8_t operation, std::uint32_t index) {
  device_.sender().hasten({purpose, place_, operation, 0, index});
}

void SmpHandler::queue_for_each_port(Purpose purpose, std::uint8_t operation) {
  queue(purpose, operation, device_.own_port().value(), device_.node().ports.size());
}

const DeviceContext& SmpHandler::context() const { return device_.context(); }

}  // namespace weft
