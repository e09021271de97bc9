#include "config/key_table.hpp"

namespace weft {
namespace {

constexpr KeyRange kNibble{0, 15};
constexpr KeyRange kTimeCode{0, 31};

Key guarding(Key key) {
  key.guards = true;
  return key;
}

// clang-format off
std::vector<Key> process_keys(Settings& settings) {
  ProcessOptions& process = settings.process;
  return {
      guarding({"guid", &process.guid, "The local port to run on; 0 is the first with a link. Of a list, the first counts",
                {'g', "guid", "HEX"}, {}, KeyEffect::kAtStart}),
      {"daemon", &process.daemon, "Go into the background once the port is open",
       {'B', "daemon"}, {}, KeyEffect::kAtStart},
      {"log_file", &process.log.file, "Where the log goes; stdout and stderr are understood",
       {'f', "log_file", "FILE"}, {}, KeyEffect::kAtStart},
      {"log_flags", &process.log.flags, "0x01 errors, 0x02 information, 0x04 verbose, 0x08 debug, 0x40 table dumps",
       {'D', "", "MASK"}, {0, 255}},
      {"log_max_size", &process.log.max_megabytes, "Megabytes at which the log moves to FILE.old; 0 is no limit",
       {'L', "log_limit", "MB"}, {0, 1'000'000}},
      {"accum_log_file", &process.log.append, "The flag, like accum_log_file FALSE, empties the log at start; otherwise it is appended to",
       {'e', "erase_log_file", "", "FALSE"}, {}, KeyEffect::kAtStart},
      {"log_prefix", &process.log.prefix, "Text put before each log message",
       {0, "log_prefix", "TEXT"}, {}, KeyEffect::kAtStart},
      {"dump_files_dir", &process.dump_folder, "Where dump files go; OSM_TMP_DIR changes the default",
       {0, "dump_files_dir", "DIR"}},
      {"node_name_map_name", &settings.node_names_file, "File of node GUIDs and the names to show for them"},
      {"control_socket", &process.control_socket, "The socket that weft talks to, if not the default (Weft only)",
       {0, "control_socket", "FILE"}, {}, KeyEffect::kAtStart},
      {"metrics_listen", &process.metrics_listen, "Serve Prometheus metrics at PORT on loopback, or at ADDRESS:PORT (Weft only)",
       {0, "metrics_listen", "PORT"}, {}, KeyEffect::kAtStart},
  };
}

std::vector<Key> sweep_keys(Options& options) {
  return {
      {"sweep_interval", &options.sweep.interval, "Seconds between light sweeps; 0 turns them off",
       {'s', "sweep", "SECONDS"}, {0, 86'400}},
      {"sweep_on_trap", &options.sweep.sweep_on_trap, "Act on a trap at once"},
      {"max_wire_smps", &options.smp.max_wire_smps, "SMPs in flight across the fabric; 0 is as many as fit",
       {'n', "maxsmps", "COUNT"}, {0, 0x7FFF'FFFF}},
      {"transaction_timeout", &options.smp.timeout, "Milliseconds to wait for a response",
       {'t', "timeout", "MS"}, {1, 60'000}},
      {"long_transaction_timeout", &options.smp.long_timeout, "The same for Sets that devices are slow over", {}, {1, 60'000}},
      {"transaction_retries", &options.smp.retries, "Times that an unanswered SMP is sent again",
       {0, "retries", "COUNT"}, {0, 1000}},
  };
}

std::vector<Key> perfmgr_keys(PerfmgrOptions& perfmgr) {
  return {
      {"perfmgr", &perfmgr.enabled, "Read every port's error and traffic counters", {0, "perfmgr"}},
      {"perfmgr_sweep_time_s", &perfmgr.interval, "Seconds between readings",
       {0, "perfmgr_sweep_time_s", "SECONDS"}, {1, 86'400}},
      {"drain_error_links", &perfmgr.drain_error_links, "Move traffic off links that gather errors (Weft only)"},
      {"max_drained_error_links", &perfmgr.max_drained_links, "Most links that are drained for their errors at a time (Weft only)",
       {}, {0, 65'535}},
      {"metrics_ports", Choice{&perfmgr.metric_ports, "none bad uplinks switches all"},
       "Which ports have metrics of their own; each choice includes those before it (Weft only)"},
  };
}

std::vector<Key> election_keys(Settings& settings) {
  ElectionOptions& election = settings.options.election;
  return {
      {"sm_priority", &election.priority, "The highest priority becomes master",
       {'p', "priority", "NUMBER"}, kNibble},
      {"sminfo_polling_timeout", &election.polling_timeout, "Milliseconds between a standby's polls of the master",
       {}, {1, 3'600'000}},
      {"polling_retry_number", &election.polling_retry_number, "Polls missed in a row before the master counts as dead",
       {}, {1, 10'000}},
      {"sm_inactive", &election.sm_inactive, "Stay in the NotActive state", {'I', "inactive"}},
      {"ignore_other_sm", &election.ignore_other_sm, "Become master whatever other managers there are"},
      guarding({"allowed_sm_guids", &settings.allowed_managers, "Port GUIDs, with commas between, of the only other managers that count; 0 is none"}),
      guarding({"observe", &election.observe, "Follow a fabric that another manager runs, and write nothing to it (Weft only)",
                {0, "observe"}, {}, KeyEffect::kAtStart}),
  };
}

std::vector<Key> address_keys(Settings& settings) {
  Options& options = settings.options;
  return {
      {"subnet_prefix", &options.ports.subnet_prefix, "The GID prefix of every port",
       {0, "subnet_prefix", "HEX"}, {}, KeyEffect::kAtStart},
      {"lmc", &options.lids.lmc, "Each host gets 2^lmc LIDs",
       {'l', "lmc", "NUMBER"}, {0, 7}, KeyEffect::kAtStart},
      {"lmc_esp0", &options.lids.lmc_esp0, "So does an enhanced switch port 0", {}, {}, KeyEffect::kAtStart},
      {"reassign_lids", &options.lids.reassign_lids, "Number all ports afresh on becoming master, which breaks running jobs",
       {'r', "reassign_lids"}},
      {"honor_guid2lid_file", &options.lids.honor_guid2lid_file, "On leaving standby, prefer guid2lid to the LIDs that ports hold",
       {'x', "honor_guid2lid"}},
      {"prefix_routes_file", &settings.prefix_routes_file, "Lines of another subnet's prefix and the router that leads to it",
       {0, "prefix_routes_file", "FILE"}},
  };
}

std::vector<Key> routing_keys(Settings& settings) {
  RoutingOptions& routing = settings.options.routing;
  RoutingFiles& files = settings.routing_files;
  return {
      {"routing_engine", &settings.engines,
       "Engines to try in order: auto, ftree, updn, dnup, minhop, dor, lash, sssp, dfsssp, file. Then comes auto, unless the list has no_fallback",
       {'R', "routing_engine", "LIST"}},
      {"root_guid_file", &files.roots, "Root switches for updn and ftree", {'a', "root_guid_file", "FILE"}},
      {"cn_guid_file", &files.compute_ports, "Port GUIDs of compute nodes", {'u', "cn_guid_file", "FILE"}},
      {"io_guid_file", &files.io_ports, "Port GUIDs of I/O nodes", {'G', "io_guid_file", "FILE"}},
      {"ids_guid_file", &files.switch_ids, "Switch GUIDs, each with an id that breaks ties in updn", {'m', "ids_guid_file", "FILE"}},
      {"guid_routing_order_file", &files.routing_order, "Port GUIDs to route first, in order", {'X', "guid_routing_order_file", "FILE"}},
      {"port_search_ordering_file", &files.port_search_order, "Switch GUIDs, each with the order in which to try its ports",
       {'O', "port_search_ordering_file", "FILE"}},
      {"dimn_ports_file", &files.port_search_order, "The older name of port_search_ordering_file", {0, "dimn_ports_file", "FILE"}},
      {"hop_weights_file", &files.hop_weights, "Lines of switch GUID, port and cost, for minhop and dor", {'w', "hop_weights_file", "FILE"}},
      {"port_prof_ignore_file", &files.unprofiled_ports, "Lines of switch GUID and port, whose load does not count in balancing",
       {'i', "ignore_guids", "FILE"}},
      {"avoid_throttled_links", &routing.avoid_throttled_links, "Keep routes off links between switches that run below what both ends allow"},
      {"lfts_file", &settings.lfts_file, "Forwarding tables for the file engine", {'U', "lfts_file", "FILE"}},
      {"lid_matrix_dump_file", &settings.lid_matrix_file, "Hop tables for the file engine", {'M', "lid_matrix_file", "FILE"}},
      {"connect_roots", &routing.connect_roots, "Let root switches reach each other under updn and ftree", {'z', "connect_roots"}},
      {"connect_switches", &routing.connect_switches, "The same for all switches above the highest leaf", {0, "connect_switches"}},
      {"max_reverse_hops", &routing.max_reverse_hops, "Wrong-way hops allowed to I/O nodes under ftree",
       {'H', "max_reverse_hops", "COUNT"}, {0, 65'535}},
      {"do_mesh_analysis", &routing.do_mesh_analysis, "Let lash find a mesh's or torus's dimensions", {0, "do_mesh_analysis"}},
      {"lash_start_vl", &routing.lash_start_vl, "The first lane that lash uses", {0, "lash_start_vl", "LANE"}, {0, 14}},
  };
}

std::vector<Key> port_keys(PortOptions& ports) {
  return {
      {"sm_sl", &ports.sm_sl, "The service level on which ports reach the manager", {0, "sm_sl", "LEVEL"}, kNibble},
      {"max_op_vls", &ports.max_op_vls, "Most lanes on a link: codes 1 to 5 mean 1, 2, 4, 8 and 15", {}, {1, 5}},
      {"max_op_vls_sw", &ports.max_op_vls_sw, "The same for the ports of switches; 0 leaves it to max_op_vls", {}, {0, 5}},
      {"max_op_vls_ca", &ports.max_op_vls_ca, "The same for adapters", {}, {0, 5}},
      {"max_op_vls_rtr", &ports.max_op_vls_rtr, "The same for routers", {}, {0, 5}},
      {"force_link_width", &ports.force_link_width, "LinkWidthEnabled; 0 leaves it and 255 enables all", {}, {0, 31, 255, 255}},
      {"force_link_speed", &ports.force_link_speed, "LinkSpeedEnabled; 0 leaves it and 15 enables all", {}, {0, 7, 15, 15}},
      {"force_link_speed_ext", &ports.force_link_speed_ext, "LinkSpeedExtEnabled; 0 leaves it, 30 disables all and 31 enables all",
       {}, {0, 15, 30, 31}},
      {"subnet_timeout", &ports.subnet_timeout, "SubnetTimeOut, as n in 4.096 us x 2^n", {}, kTimeCode},
      {"packet_life_time", &ports.packet_life_time, "A packet's time in a switch, likewise; 20 and up is no limit", {}, kTimeCode},
      {"head_of_queue_lifetime", &ports.head_of_queue_lifetime, "Its time at the head of a queue between switches, likewise", {}, kTimeCode},
      {"leaf_head_of_queue_lifetime", &ports.leaf_head_of_queue_lifetime, "The same towards a host", {}, kTimeCode},
      {"vl_stall_count", &ports.vl_stall_count, "Drops in a row that stall a lane between switches", {}, {0, 7}},
      {"leaf_vl_stall_count", &ports.leaf_vl_stall_count, "The same towards a host", {}, {0, 7}},
      {"local_phy_errors_threshold", &ports.local_phy_errors_threshold, "Physical errors that raise trap 129", {}, kNibble},
      {"overrun_errors_threshold", &ports.overrun_errors_threshold, "Buffer overruns that raise trap 130", {}, kNibble},
      {"bounce_links", &ports.bounce_links, "Bounce Active links, a few at a time, to give them new lanes, MTUs or rates now (Weft only)"},
      {"use_optimized_slvl", &ports.use_optimized_slvl, "Write one SL-to-VL table for all of a switch's ports, where it can take that"},
      {"no_clients_rereg", &ports.no_clients_rereg, "Never ask hosts to register with the SA again"},
      {"babbling_port_policy", &ports.babbling_port_policy, "Disable a port that floods the manager with traps"},
  };
}

std::vector<Key> security_keys(Settings& settings) {
  Options& options = settings.options;
  KeyOptions& keys = options.keys;
  return {
      guarding({"partition_config_file", &settings.partitions_file, "The partitions", {'P', "Pconfig", "FILE"}}),
      {"part_enforce", Choice{&settings.enforcement, "both in out off"}, "Which way switch ports check P_Keys", {'Z', "part_enforce", "WAY"}},
      {"no_partition_enforcement", &settings.no_enforcement, "The same as part_enforce off", {'N', "no_part_enforce"}},
      {"allow_both_pkeys", &options.allow_both_pkeys, "Let a port be both a full and a limited member",
       {'W', "allow_both_pkeys"}, {}, KeyEffect::kAtStart},
      guarding({"m_key", &keys.m_key, "The M_Key given to every port; 0 is none"}),
      guarding({"m_key_protection_level", &keys.m_key_protection_level, "Without the key: 0 can read all, 1 all but the key, 2 and 3 nothing", {}, {0, 3}}),
      {"m_key_lookup", &keys.m_key_lookup, "Try the keys in guid2mkey as well as m_key"},
      guarding({"m_key_per_port", &keys.m_key_per_port, "Give each port an M_Key of its own, derived from m_key, or from a random seed if that is 0"}),
      guarding({"m_key_lease_period", &keys.m_key_lease_period, "Seconds after which an unattended port drops its protection; 0 is never", {}, {0, 65'535}}),
      guarding({"sm_key", &keys.sm_key, "Managers with different keys ignore each other", {'k', "smkey", "HEX"}}),
      guarding({"sa_key", &keys.sa_key, "Makes an SA request trusted"}),
      {"sa_check_sgid_spoofing", &options.sa.check_sgid_spoofing, "Drop SA requests whose source GID is not the sender's"},
  };
}

std::vector<Key> trust_keys(EnhancedTrustOptions& trust) {
  constexpr KeyRange kCount{0, 0xFFFF'FFFF};
  std::vector<Key> keys{
      {"sa_enhanced_trust_model", &trust.enabled, "Without sa_key, a client may only ask what it needs in order to talk. The keys below do nothing without it"},
      {"sa_etm_allow_untrusted_proxy_requests", &trust.allow_untrusted_proxy_requests, "Do not drop such a client's requests on behalf of another port"},
      {"sa_etm_allow_untrusted_guidinfo_rec", &trust.allow_untrusted_guidinfo_rec, "Let it change its alias GUIDs"},
      {"sa_etm_allow_guidinfo_rec_by_vf", &trust.allow_guidinfo_rec_by_vf, "Let a guest, trusted or not, change alias GUIDs"},
      {"sa_etm_max_num_mcgs", &trust.max_groups, "Most multicast groups for one port or guest; 0 is the SA's own limit", {}, kCount},
      {"sa_etm_max_num_srvcs", &trust.max_services, "Most services for one port, likewise", {}, kCount},
      {"sa_etm_max_num_event_subs", &trust.max_subscriptions, "Most subscriptions for one port, likewise", {}, kCount},
  };
  // Their own defaults are the strict ones.
  keys.front().guards = true;
  return keys;
}

std::vector<Key> qos_keys(Settings& settings) {
  std::vector<Key> keys{
      {"consolidate_ipv6_snm_req", &settings.options.sa.consolidate_ipv6_snm_req,
       "Give all of a partition's IPv6 solicited-node groups one MLID", {0, "consolidate_ipv6_snm_req"}},
      {"qos", &settings.qos, "Set up QoS. Without it, the QoS policy file and the qos_ tables do nothing", {'Q', "qos"}},
      {"qos_policy_file", &settings.qos_policy_file, "Rules that give paths their service levels", {'Y', "qos_policy_file", "FILE"}},
  };
  for (const std::string& name : QosTableSettings::keys()) {
    const std::string_view help = name.ends_with("max_vls")    ? "Most lanes to use; 0 is unset"
                                : name.ends_with("high_limit") ? "VLHighLimit; -1 is unset"
                                : name.ends_with("sl2vl")      ? "The lane of each service level, as 0,1,2,..."
                                                               : "Lanes and weights, as 0:64,1:192";
    keys.push_back({name, &settings.qos_tables, help});
  }
  return keys;
}
// clang-format on

}  // namespace

std::vector<KeySection> key_table(Settings& settings) {
  std::vector<KeySection> table{
      {"The process", process_keys(settings)},
      {"Sweeps", sweep_keys(settings.options)},
      {"Port counters", perfmgr_keys(settings.options.perfmgr)},
      {"Election", election_keys(settings)},
      {"Addresses", address_keys(settings)},
      {"Routing", routing_keys(settings)},
      {"Ports", port_keys(settings.options.ports)},
      {"Partitions and keys", security_keys(settings)},
      {"The SA's enhanced trust model", trust_keys(settings.options.sa.enhanced_trust)},
      {"Multicast and QoS", qos_keys(settings)},
  };
  for (KeySection& section : foreign_key_sections()) table.push_back(std::move(section));
  return table;
}

}  // namespace weft
