#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/fabric.hpp"
#include "model/hosts.hpp"

namespace weft::sim {

/// Carries out the words of a `weftsim fault` command.
Result<> inject_fault(model::Fabric& fabric, model::Hosts& hosts,
                      std::span<const std::string_view> words);

/// One line for each fault, for `--help`.
std::string fault_help();

}  // namespace weft::sim
