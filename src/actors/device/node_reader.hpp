#pragma once

#include "actors/device/smp_handler.hpp"

namespace weft {

/// Reads a device's description, and checks by NodeInfo that its cables lead where they did.
class NodeReader final : public SmpHandler {
 public:
  using SmpHandler::SmpHandler;

  void read_description(Purpose purpose) { queue(purpose, kReadDescription); }
  void confirm_link(PortNum port, Purpose purpose) { queue(purpose, kConfirmLink, port.value()); }
  void confirm_links(Purpose purpose = Purpose::kPeriodic) {
    queue_for_each_port(purpose, kConfirmLink);
  }

 private:
  enum Operation : std::uint8_t { kReadDescription, kConfirmLink };

  bool compose(SmpTask task, Smp& smp) override;
  void complete(SmpTask task, const Smp& smp, const SmpReply& reply) override;
  std::optional<DrPath> path_for(SmpTask task) const override;
  void audit() override;
  void check_link(PortNum port, const SmpReply& reply);
};

}  // namespace weft
