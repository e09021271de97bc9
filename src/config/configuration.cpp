#include "weft/config/configuration.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "config/assignments.hpp"
#include "config/prefix_routes.hpp"
#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"
#include "weft/config/partitions.hpp"
#include "weft/config/table_files.hpp"

namespace weft {
namespace {

constexpr std::string_view kStockPartitions = "partitions.conf";
constexpr std::string_view kStockQosPolicy = "qos-policy.conf";
constexpr std::string_view kStockPrefixRoutes = "prefix-routes.conf";

/// The file of this name in the first stock folder that has one, or else in the first folder.
std::string stock_path(std::string_view name, const Places& places) {
  for (const std::string& folder : places.stock_folders) {
    if (std::string path = fmt::format("{}/{}", folder, name); !is_absent(path)) return path;
  }
  return places.stock_folders.empty() ? ""
                                      : fmt::format("{}/{}", places.stock_folders.front(), name);
}

std::string partitions_marker(const Places& places) {
  return places.cache_folder + "/weft-partitions-in-use";
}

/// Takes the flags and files through each step that makes a configuration.
class ConfigurationLoader {
 public:
  ConfigurationLoader(const CommandLine& command_line, const Places& places,
                      const Configuration* running)
      : places_{places}, running_{running} {
    loaded_.command_line = command_line;
    settings_.process.dump_folder = places.dump_folder;
    settings_.partitions_file = stock_path(kStockPartitions, places);
    settings_.qos_policy_file = stock_path(kStockQosPolicy, places);
    settings_.prefix_routes_file = stock_path(kStockPrefixRoutes, places);
  }

  Result<Configuration> load() {
    using Step = Result<> (ConfigurationLoader::*)();
    for (const Step step :
         {&ConfigurationLoader::read_keys, &ConfigurationLoader::keep_start_values,
          &ConfigurationLoader::settle_process, &ConfigurationLoader::settle_security,
          &ConfigurationLoader::read_partitions, &ConfigurationLoader::read_qos,
          &ConfigurationLoader::read_routing, &ConfigurationLoader::read_routers,
          &ConfigurationLoader::read_names}) {
      if (const auto done = (this->*step)(); !done) return done.error();
    }
    loaded_.options = std::make_shared<const Options>(std::move(settings_.options));
    loaded_.process = std::move(settings_.process);
    return std::move(loaded_);
  }

  Result<Configuration> load_routing() {
    if (const auto read = read_keys(); !read) return read.error();
    if (const auto read = read_routing(); !read) return read.error();
    if (const auto read = read_names(); !read) return read.error();
    loaded_.options = std::make_shared<const Options>(std::move(settings_.options));
    return std::move(loaded_);
  }

  Result<std::string> as_text() {
    if (const auto read = read_keys(); !read) return read.error();
    std::string text = "# Settings for weftsm, in the format of opensm.conf.\n";
    for (const KeySection& section : table_) {
      if (!section.keys.front().is_honoured()) continue;
      text += fmt::format("\n#\n# {}\n#\n", section.title);
      for (const Key& key : section.keys) {
        // One name for each setting, or an edit to the first would be undone by the second.
        if (key.name == "dimn_ports_file") continue;
        text += fmt::format("\n# {}\n{} {}\n", key.help, key.name, key.get());
      }
    }
    return text;
  }

 private:
  Result<> read_keys() {
    CommandLine& command_line = loaded_.command_line;
    loaded_.config_file = running_ != nullptr ? running_->config_file : command_line.config_file;
    if (const std::string stock = stock_path("opensm.conf", places_);
        loaded_.config_file.empty() && !is_absent(stock)) {
      loaded_.config_file = stock;
    }
    std::vector<Assignment> assignments;
    if (!loaded_.config_file.empty()) {
      auto read = read_assignments(loaded_.config_file);
      if (!read) return read.error();
      assignments = std::move(*read);
    }
    for (const Assignment& assignment : assignments)
      loaded_.file_values[assignment.key] = assignment.value;
    if (running_ != nullptr) drop_overtaken_flags();
    assignments.insert(assignments.end(), command_line.assignments.begin(),
                       command_line.assignments.end());
    for (const Assignment& assignment : assignments) origins_[assignment.key] = assignment.origin;
    if (auto applied = apply_assignments(assignments, table_, places_, loaded_); !applied)
      return applied;
    std::uint8_t& flags = settings_.process.log.flags;
    for (unsigned more = 0; more < command_line.verbosity; ++more)
      flags = static_cast<std::uint8_t>(flags << 1 | 1);
    return {};
  }

  void drop_overtaken_flags() {
    std::erase_if(loaded_.command_line.assignments, [this](const Assignment& flag) {
      const auto now = loaded_.file_values.find(flag.key);
      const auto before = running_->file_values.find(flag.key);
      const bool changed = now != loaded_.file_values.end() &&
                           (before == running_->file_values.end() || before->second != now->second);
      if (changed)
        notice("{} has changed in the file, so {} no longer holds", flag.key, flag.origin);
      return changed;
    });
  }

  Result<> keep_start_values() {
    std::vector<std::string_view> waiting;
    for (const KeySection& section : table_) {
      for (const Key& key : section.keys) {
        if (key.effect != KeyEffect::kAtStart) continue;
        const std::string name{key.name};
        const std::string value = running_ != nullptr ? running_->start_values.at(name) : key.get();
        if (value != key.get()) waiting.push_back(key.name);
        if (auto kept = key.set(value); !kept) return kept;
        loaded_.start_values[name] = value;
      }
    }
    if (!waiting.empty()) notice("These changes wait for a restart: {}", fmt::join(waiting, ", "));
    return {};
  }

  Result<> settle_process() {
    ProcessOptions& process = settings_.process;
    if (process.log.file.empty()) process.log.file = "stdout";
    if (process.dump_folder.empty()) process.dump_folder = places_.dump_folder;
    std::string& address = process.metrics_listen;
    if (address.empty()) return {};
    const std::size_t colon = address.rfind(':');
    const auto port = parse_unsigned(std::string_view{address}.substr(colon + 1), 10);
    if (!port || *port == 0 || *port > 65'535 || colon == 0 || address.find(',') != address.npos) {
      return error_in("metrics_listen", "must be PORT or ADDRESS:PORT");
    }
    if (colon == address.npos) address.insert(0, "127.0.0.1:");
    return {};
  }

  Result<> settle_security() {
    Options& options = settings_.options;
    const auto way_is = [this](std::string_view way) {
      return equals_ignoring_case(settings_.enforcement, way);
    };
    if (!way_is("both") && !way_is("in") && !way_is("out") && !way_is("off")) {
      return error_in("part_enforce", "must be both, in, out or off");
    }
    options.ports.enforce_inbound = !settings_.no_enforcement && (way_is("both") || way_is("in"));
    options.ports.enforce_outbound = !settings_.no_enforcement && (way_is("both") || way_is("out"));

    const std::chrono::seconds lease{options.keys.m_key_lease_period};
    std::chrono::seconds& interval = options.sweep.interval;
    const bool leased = options.keys.m_key != SecretKey{0} &&
                        options.keys.m_key_protection_level != 0 && lease.count() != 0;
    if (leased && (interval.count() == 0 || interval >= lease)) {
      interval = std::max(lease / 2, std::chrono::seconds{1});
      notice("sweep_interval becomes {}, so that sweeps come before the M_Key lease ends",
             interval.count());
    }
    return {};
  }

  Result<> read_partitions() {
    std::string& path = settings_.partitions_file;
    if (path.empty()) path = stock_path(kStockPartitions, places_);
    if (is_stock_path(path, kStockPartitions, places_) && is_absent(path)) {
      const bool had_one = running_ != nullptr ? !running_->partitions_file.empty()
                                               : !is_absent(partitions_marker(places_));
      if (!had_one) return {};
      return fail(
          "{}: no such file, but partitions were in use, and without them every port could reach "
          "every other. Restore it, or to open the fabric write this in it: "
          "Default=0x7fff, ipoib : ALL=full;",
          path);
    }
    const auto file = TextFile::read(path, PartitionPolicy::kMaxFileBytes);
    if (!file) return file.error();
    auto policy = parse_partitions(*file);
    if (!policy) return policy.error();
    loaded_.notices.insert(loaded_.notices.end(), policy->warnings.begin(), policy->warnings.end());
    settings_.options.partitions = std::make_shared<const PartitionPolicy>(std::move(*policy));
    loaded_.partitions_file = path;
    return {};
  }

  Result<> read_qos() {
    if (!settings_.qos) {
      if (settings_.qos_tables != QosTableSettings{})
        notice("The qos_ tables do nothing without qos TRUE or -Q");
      return {};
    }
    QosPolicy policy{.tables = settings_.qos_tables};
    const std::string& path = settings_.qos_policy_file;
    const bool in_use = running_ != nullptr && running_->qos_policy_file == path;
    if (!path.empty() &&
        (in_use || !is_stock_path(path, kStockQosPolicy, places_) || !is_absent(path))) {
      const auto file = TextFile::read(path, QosRules::kMaxFileBytes);
      if (!file) return file.error();
      auto rules = parse_qos_rules(*file, partitions_in_force(settings_.options));
      if (!rules) return rules.error();
      policy.rules = std::move(*rules);
      loaded_.qos_policy_file = path;
    }
    settings_.options.qos = std::make_shared<const QosPolicy>(std::move(policy));
    return {};
  }

  Result<> read_routing() {
    RoutingOptions& routing = settings_.options.routing;
    if (const auto chosen = choose_engines(settings_.engines, routing, loaded_.notices); !chosen) {
      return fail("{}: {}", origins_["routing_engine"], chosen.error().message);
    }
    if (std::count(routing.engines.begin(), routing.engines.end(), Engine::kFile) != 0) {
      auto tables = read_table_files(settings_.lfts_file, settings_.lid_matrix_file);
      if (!tables) return tables.error();
      routing.table_files = std::move(*tables);
    } else if (!settings_.lfts_file.empty() || !settings_.lid_matrix_file.empty()) {
      notice("lfts_file and lid_matrix_dump_file do nothing without the file engine");
    }
    return read_routing_files(settings_.routing_files, routing, loaded_.notices);
  }

  Result<> read_routers() {
    const std::string& path = settings_.prefix_routes_file;
    if (path.empty()) return {};
    if (is_absent(path)) {
      if (!is_stock_path(path, kStockPrefixRoutes, places_)) {
        notice("{}: no such file, so paths to any other subnet lead to the first router",
               printable(path));
      }
      return {};
    }
    auto routes = read_prefix_routes(path);
    if (!routes) return routes.error();
    settings_.options.sa.prefix_routes = std::move(*routes);
    return {};
  }

  Result<> read_names() {
    if (settings_.node_names_file.empty()) return {};
    auto names = read_node_names(settings_.node_names_file);
    if (!names) return names.error();
    settings_.options.node_names = std::move(*names);
    return {};
  }

  template <class... Args>
  void notice(fmt::format_string<Args...> format, Args&&... args) {
    loaded_.notices.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  Error error_in(const std::string& key, std::string_view cause) {
    return fail("{}: {} {}", origins_[key], key, cause);
  }

  const Places& places_;
  const Configuration* running_;
  Settings settings_;
  std::vector<KeySection> table_ = key_table(settings_);
  std::map<std::string, std::string> origins_;
  Configuration loaded_;
};

}  // namespace

Places Places::from_environment() {
  Places places;
  for (const auto& [name, folder] : {std::pair{"OSM_CACHE_DIR", &places.cache_folder},
                                     std::pair{"OSM_TMP_DIR", &places.dump_folder}}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') *folder = value;
  }
  return places;
}

Result<Configuration> load_configuration(const CommandLine& command_line, const Places& places) {
  return ConfigurationLoader{command_line, places, nullptr}.load();
}

Result<Configuration> load_routing_configuration(const CommandLine& command_line) {
  const Places nowhere{.stock_folders = {}};
  return ConfigurationLoader{command_line, nowhere, nullptr}.load_routing();
}

Result<Configuration> reload_configuration(const Configuration& running, const Places& places) {
  return ConfigurationLoader{running.command_line, places, &running}.load();
}

Result<std::string> configuration_text(const CommandLine& command_line, const Places& places) {
  return ConfigurationLoader{command_line, places, nullptr}.as_text();
}

Result<> remember_partitions_file(const std::string& path, const Places& places) {
  const std::string marker = partitions_marker(places);
  if (!is_stock_path(path, kStockPartitions, places) || !is_absent(marker)) return {};
  mkdir(places.cache_folder.c_str(), 0755);
  return replace_file(marker, path + "\n");
}

}  // namespace weft
