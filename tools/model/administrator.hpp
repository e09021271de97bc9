#pragma once

#include "model/simulation.hpp"
#include "weft/sa/administrator.hpp"

namespace weft::model {

/// Runs the real SA beside a `SimManager`. The caller links `weft::sa`.
inline ManagerSetup with_administrator(Fabric& fabric) {
  struct Administrator {
    Administrator(Fabric& fabric, SimManager& sm)
        : port{fabric, sm.port(), ModelPort::Role::kAdministrator},
          sa{{sm.loop(), port, sm.loop(), sm.workers()}, sm.manager()} {}
    ModelPort port;
    SubnetAdministrator sa;
  };
  return {.before_start = [&fabric](SimManager& sm) {
    return std::make_shared<Administrator>(fabric, sm);
  }};
}

}  // namespace weft::model
