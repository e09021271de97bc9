#include "routing_flags.hpp"

#include "weft/config/configuration.hpp"

namespace weft::cli {

RoutingFlags::RoutingFlags()
    : flags_{
          {"-a", "root_guid_file", "Root switches for updn and ftree"},
          {"-u", "cn_guid_file", "Port GUIDs of compute nodes"},
          {"-G", "io_guid_file", "Port GUIDs of I/O nodes"},
          {"-m", "ids_guid_file", "Switch GUIDs with ids that break ties in updn"},
          {"-X", "guid_routing_order_file", "Port GUIDs to route first"},
          {"-O", "port_search_ordering_file", "Switch GUIDs with the order of their ports"},
          {"-w", "hop_weights_file", "Lines of switch GUID, port and cost"},
          {"-i", "port_prof_ignore_file",
           "Lines of switch GUID and port whose host weighs nothing"},
          {"-U", "lfts_file", "Forwarding tables for the file engine"},
          {"-M,--lid_matrix_file", "lid_matrix_dump_file", "Hop tables for the file engine"},
          {"-H", "max_reverse_hops", "Wrong-way hops allowed to I/O nodes under ftree"},
          {"-l", "lmc", "Each host gets 2^lmc LIDs"},
          {"", "lash_start_vl", "The first lane that lash uses"},
          {"-z", "connect_roots", "Let root switches reach each other", false},
          {"", "connect_switches", "The same for all switches above the highest leaf", false},
          {"", "do_mesh_analysis", "Let lash find the dimensions of a mesh or torus", false},
          {"", "avoid_throttled_links", "Keep off links that run below what is enabled", false},
          {"-Q", "qos", "Accepted as by weftsm; routes do not depend on it", false},
      } {}

void RoutingFlags::declare(std::vector<Argument>& arguments) {
  arguments.push_back({"-F,--config", &config_file_, "Take routing options from this opensm.conf"});
  for (Flag& flag : flags_) {
    const std::string names = flag.names + (flag.names.empty() ? "--" : ",--") + flag.key;
    std::visit([&](auto& value) { arguments.push_back({names, &value, flag.help}); }, flag.value);
  }
}

Result<Options> RoutingFlags::load(const std::string& engines,
                                   std::vector<std::string>& warnings) const {
  CommandLine command_line{.config_file = config_file_};
  if (!engines.empty()) command_line.assignments.push_back({"routing_engine", engines, "-R"});
  for (const Flag& flag : flags_) {
    const auto* text = std::get_if<std::string>(&flag.value);
    const std::string value = text != nullptr ? *text : std::get<bool>(flag.value) ? "TRUE" : "";
    if (!value.empty()) command_line.assignments.push_back({flag.key, value, "--" + flag.key});
  }
  const Result<Configuration> loaded = load_routing_configuration(command_line);
  if (!loaded) return loaded.error();
  warnings.insert(warnings.end(), loaded->notices.begin(), loaded->notices.end());
  return *loaded->options;
}

}  // namespace weft::cli
