#pragma once

#include <map>
#include <string>

#include "model/fabric.hpp"

namespace weft::sim {

/// The files below /sys/class that describe one end port, as it is now. Its device is `weft0`.
std::map<std::string, std::string> sysfs_files(const model::Fabric& fabric, model::PortId end);

}  // namespace weft::sim
