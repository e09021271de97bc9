#include "weft/config/configuration.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <limits>
#include <set>

#include "config/assignments.hpp"
#include "config/prefix_routes.hpp"
#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"
#include "weft/config/key_book_entries.hpp"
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

/// Empty if no partitions file has been used.
std::string marked_partitions_file(const Places& places) {
  std::string path;
  std::getline(std::ifstream{partitions_marker(places)}, path);
  return path;
}

/// Each of these protects nothing at its default.
constexpr std::array kGuardKeys{
    "m_key",  "m_key_protection_level", "m_key_per_port",         "sm_key",
    "sa_key", "allowed_sm_guids",       "sa_enhanced_trust_model"};

/// The marker has this line, and then a key's name on each line.
constexpr std::string_view kGuardsHeading = "weft-guards-in-use 1";

std::string guards_marker(const Places& places) {
  return places.cache_folder + "/weft-guards-in-use";
}

std::vector<std::string> marked_guards(const Places& places) {
  std::ifstream names{guards_marker(places)};
  // A later version's names count too, since passing over them would end a protection.
  names.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  return {std::istream_iterator<std::string>{names}, {}};
}

/// Whether `guid2mkey` has it for a port, or as a shared key that was on its way to the ports.
bool is_stored_m_key(SecretKey key, const Places& places) {
  std::ifstream book{places.cache_folder + "/guid2mkey"};
  for (std::string line; std::getline(book, line);) {
    const auto words = split(line);
    if (words.size() < 2 || parse_unsigned(words[1]) != key.value()) continue;
    if (!is_seed_entry(Guid{parse_unsigned(words[0], 16).value_or(0)})) return true;
  }
  return false;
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
          &ConfigurationLoader::check_guards, &ConfigurationLoader::settle_process,
          &ConfigurationLoader::settle_security, &ConfigurationLoader::read_partitions,
          &ConfigurationLoader::read_qos, &ConfigurationLoader::read_routing,
          &ConfigurationLoader::read_routers}) {
      if (const auto done = (this->*step)(); !done) return done.error();
    }
    read_names();
    list_unapplied();
    loaded_.options = std::make_shared<const Options>(std::move(settings_.options));
    loaded_.process = std::move(settings_.process);
    return std::move(loaded_);
  }

  Result<Configuration> load_routing() {
    offline_ = true;
    if (const auto read = read_keys(); !read) return read.error();
    if (const auto read = read_routing(); !read) return read.error();
    if (const auto held = insist_on_flags(); !held) return held.error();
    read_names();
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
      auto read = read_assignments(loaded_.config_file, table_, loaded_.notices);
      if (!read) return read.error();
      malformed_lines_ = loaded_.notices.size();
      assignments = std::move(*read);
    }
    for (const Assignment& assignment : assignments)
      loaded_.file_values[assignment.key] = assignment.value;
    if (running_ != nullptr) drop_overtaken_flags();
    assignments.insert(assignments.end(), command_line.assignments.begin(),
                       command_line.assignments.end());
    for (const Assignment& assignment : assignments) standing_[assignment.key] = assignment;
    if (auto applied = apply_assignments(assignments, table_, places_, running_, loaded_); !applied)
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
        if (!key.is_honoured()) continue;
        const std::string name{key.name};
        if (key.effect == KeyEffect::kAtStart && running_ != nullptr) {
          const std::string& value = running_->values.at(name);
          if (value != key.get()) waiting.push_back(key.name);
          if (auto kept = key.set(value); !kept) return kept;
        }
        loaded_.values[name] = key.get();
      }
    }
    if (!waiting.empty()) notice("These changes wait for a restart: {}", fmt::join(waiting, ", "));
    loaded_.unapplied.assign(waiting.begin(), waiting.end());
    return {};
  }

  /// A file that was emptied or cut short reads like a wish to run without protection.
  Result<> check_guards() {
    if (settings_.options.election.observe) return {};
    const std::vector<std::string> before =
        running_ != nullptr ? running_->guards : marked_guards(places_);
    Settings defaults;
    const std::vector<KeySection> default_table = key_table(defaults);
    std::vector<std::string> lost, lines;
    for (const char* name : kGuardKeys) {
      const std::string unguarded = find_key(default_table, name)->get();
      if (loaded_.values.at(name) != unguarded) loaded_.guards.emplace_back(name);
      if (standing_.contains(name) || std::ranges::count(before, name) == 0) continue;
      lost.emplace_back(name);
      lines.push_back(fmt::format("\"{} {}\"", name, unguarded));
    }
    if (lost.empty()) return {};
    return fail(
        "{}: the fabric was guarded by {}, which nothing sets now. Restore the file, or to run "
        "without that protection write this in it: {}",
        loaded_.config_file.empty() ? "opensm.conf" : loaded_.config_file, fmt::join(lost, ", "),
        fmt::join(lines, ", "));
  }

  /// What the daemon was started with is not held against a reload, or some could never succeed.
  void list_unapplied() {
    loaded_.old_malformed_lines = malformed_lines_;
    if (running_ == nullptr) return;
    std::set<std::string> names{loaded_.unapplied.begin(), loaded_.unapplied.end()};
    for (const auto& [assignment, verdict, explanation] : loaded_.keys) {
      const bool is_met = verdict == "honoured" || verdict == "inert" || verdict == "unneeded";
      const auto now = loaded_.file_values.find(assignment.key);
      if ((is_met && !file_faults_.contains(assignment.value)) || now == loaded_.file_values.end())
        continue;
      const auto before = running_->file_values.find(assignment.key);
      const std::string name = printable(assignment.key);
      if (before == running_->file_values.end() || before->second != now->second ||
          std::ranges::count(running_->unapplied, name) > 0)
        names.insert(name);
    }
    loaded_.unapplied.assign(names.begin(), names.end());
    if (malformed_lines_ <= running_->old_malformed_lines) return;
    loaded_.old_malformed_lines = running_->old_malformed_lines;
    loaded_.unapplied.emplace_back("a malformed line");
  }

  Result<> settle_process() {
    ProcessOptions& process = settings_.process;
    if (process.log.file.empty()) process.log.file = "stdout";
    if (process.dump_folder.empty()) process.dump_folder = places_.dump_folder;
    if (standing_["guid"].value.find(',') != std::string::npos) {
      not_as_given(
          "guid", "replaced",
          fmt::format("Weft manages through one port, and takes the first, {}", process.guid));
    }
    if (settings_.options.election.observe) {
      if (loaded_.command_line.once)
        return fail("--observe never brings a subnet up, so --once would not end");
      // The file is the master's, and so is the log that it names.
      if (!standing_["log_file"].origin.starts_with('-')) {
        process.log.file = places_.dump_folder + "/weftsm-observer.log";
      }
    }
    std::string& address = process.metrics_listen;
    if (address.empty()) return {};
    const std::size_t colon = address.rfind(':');
    const auto port = parse_unsigned(std::string_view{address}.substr(colon + 1), 10);
    if (!port || *port == 0 || *port > 65'535 || colon == 0 || address.find(',') != address.npos) {
      address.clear();
      return unusable("metrics_listen", "metrics_listen must be PORT or ADDRESS:PORT");
    }
    if (colon == address.npos) address.insert(0, "127.0.0.1:");
    return {};
  }

  Result<> settle_security() {
    Options& options = settings_.options;
    const Enforcement way = settings_.no_enforcement ? Enforcement::kOff : settings_.enforcement;
    options.ports.enforce_inbound = way == Enforcement::kBoth || way == Enforcement::kIn;
    options.ports.enforce_outbound = way == Enforcement::kBoth || way == Enforcement::kOut;
    if (options.sa.enhanced_trust.enabled && options.keys.sa_key == kWellKnownKey) {
      notice("sa_key is the well-known 1, so any host can get round sa_enhanced_trust_model");
    }
    if (auto listed = read_allowed_managers(); !listed) return listed;
    if (KeyOptions& keys = options.keys; keys.m_key_per_port) {
      const KeyOptions* before = running_ != nullptr ? &running_->options->keys : nullptr;
      const bool is_seed = keys.m_key != SecretKey{} && keys.m_key != SecretKey{~std::uint64_t{0}};
      const bool was_shared =
          before != nullptr && !before->m_key_per_port && before->m_key == keys.m_key;
      if (is_seed &&
          (was_shared || (!options.election.observe && is_stored_m_key(keys.m_key, places_)))) {
        return fail(
            "{}: m_key has been every port's key, so any host could derive the keys from it. "
            "Choose a new one, or 0",
            standing_["m_key_per_port"].origin);
      }
      constexpr std::uint16_t kUsualLease = 60;
      // Below level 2 a port shows its key or is not worth one. The lease is the only way into a
      // port whose cable has been moved.
      keys.m_key_protection_level = std::max<std::uint8_t>(keys.m_key_protection_level, 2);
      if (keys.m_key_lease_period == 0) keys.m_key_lease_period = kUsualLease;
    }

    const std::chrono::seconds lease{options.keys.m_key_lease_period};
    std::chrono::seconds& interval = options.sweep.interval;
    const bool leased = (options.keys.m_key != SecretKey{0} || options.keys.m_key_per_port) &&
                        options.keys.m_key_protection_level != 0 && lease.count() != 0;
    if (leased && (interval.count() == 0 || interval >= lease)) {
      interval = std::max(lease / 2, std::chrono::seconds{1});
      notice("sweep_interval becomes {}, so that sweeps come before the M_Key lease ends",
             interval.count());
      report("sweep_interval", "replaced", loaded_.notices.back());
    }
    return {};
  }

  Result<> read_allowed_managers() {
    if (settings_.allowed_managers.empty()) return {};
    std::vector<Guid>& allowed = settings_.options.election.allowed_sm_guids.emplace();
    for (const std::string_view word : split(settings_.allowed_managers, ", \t")) {
      const auto guid = parse_unsigned(word, 16);
      if (!guid) {
        return fail("{}: allowed_sm_guids takes port GUIDs in hex, not \"{}\"",
                    standing_["allowed_sm_guids"].origin, printable(word.substr(0, 40)));
      }
      if (*guid != 0) allowed.emplace_back(*guid);
    }
    return {};
  }

  /// Empty if there was none. An observer opens nothing, and may lack the master's flags.
  std::string former_partitions_file() const {
    if (running_ != nullptr) return running_->partitions_file;
    const std::string marked = marked_partitions_file(places_);
    const bool is_others =
        settings_.options.election.observe && !is_stock_path(marked, kStockPartitions, places_);
    return is_others ? "" : marked;
  }

  /// A leftover in a stock folder must not stand in for a file or a line that has gone missing.
  Result<> check_choice_of_partitions(const std::string& path) {
    const std::string& named = standing_["partition_config_file"].value;
    const std::string former = former_partitions_file();
    if ((named.empty() || equals_ignoring_case(named, kUnsetValue)) && !former.empty() &&
        former != path) {
      if (!is_absent(path)) {
        return fail(
            "partitions came from {}, and would now come from {}. Name the one that is meant in "
            "partition_config_file",
            former, path);
      }
      if (!is_stock_path(former, kStockPartitions, places_)) {
        return fail(
            "partitions were in use from {}, which nothing names now, and without them every port "
            "could reach every other. Restore partition_config_file, or to open the fabric name a "
            "file that holds this: Default=0x7fff, ipoib : ALL=full;",
            former);
      }
    }
    if (!is_stock_path(path, kStockPartitions, places_) || !is_absent(path)) return {};
    for (const std::filesystem::path folder : places_.stock_folders) {
      const std::string old = folder.parent_path() / fmt::format("osm-{}", kStockPartitions);
      if (is_absent(old)) continue;
      return fail("{}: no such file, though {} exists. Name that one, or move it away", path, old);
    }
    return {};
  }

  Result<> read_partitions() {
    std::string& path = settings_.partitions_file;
    if (path.empty()) path = stock_path(kStockPartitions, places_);
    if (auto chosen = check_choice_of_partitions(path); !chosen) return chosen;
    if (is_stock_path(path, kStockPartitions, places_) && is_absent(path)) {
      const bool goes_by_marker = running_ == nullptr && !settings_.options.election.observe;
      const bool had_one = goes_by_marker ? !is_absent(partitions_marker(places_))
                                          : !former_partitions_file().empty();
      if (const std::string other = stock_path(kStockPartitions, places_); !is_absent(other)) {
        return fail(
            "{}: no such file, though {} exists. Name that one, or move it away to run without "
            "partitions",
            path, other);
      }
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
    // At start, a slip is better than no manager. In an edit it would cut hosts off for nothing.
    for (const auto& [words, fault] : policy->slips) {
      if (running_ != nullptr && !partitions_in_force(*running_->options).slips.contains(words)) {
        return Error{fault};
      }
    }
    loaded_.notices.insert(loaded_.notices.end(), policy->warnings.begin(), policy->warnings.end());
    settings_.options.partitions = std::make_shared<const PartitionPolicy>(std::move(*policy));
    loaded_.partitions_file = path;
    return {};
  }

  Result<> read_qos() {
    if (!settings_.qos) {
      if (settings_.qos_tables == QosTableSettings{}) return {};
      notice("The qos_ tables do nothing without qos TRUE or -Q");
      for (const std::string& key : QosTableSettings::keys()) {
        if (settings_.qos_tables.get(key) == QosTableSettings{}.get(key)) continue;
        report(key, "unapplied", "It does nothing without qos TRUE or -Q");
      }
      return {};
    }
    QosPolicy policy{.tables = settings_.qos_tables};
    const std::string& path = settings_.qos_policy_file;
    const bool in_use = running_ != nullptr && !running_->qos_policy_file.empty();
    const bool optional = is_stock_path(path, kStockQosPolicy, places_) &&
                          !(in_use && running_->qos_policy_file == path);
    if (!path.empty() && !(optional && is_absent(path))) {
      const auto file = TextFile::read(path, QosRules::kMaxFileBytes);
      auto rules = file ? parse_qos_rules(*file, partitions_in_force(settings_.options))
                        : Result<QosRules>{file.error()};
      if (rules) {
        policy.rules = std::move(*rules);
        loaded_.qos_policy_file = path;
      } else if (in_use) {
        return rules.error();
      } else {
        notice("{}; going on without a QoS policy", rules.error().message);
        report("qos_policy_file", "unusable", rules.error().message);
      }
    }
    settings_.options.qos = std::make_shared<const QosPolicy>(std::move(policy));
    return {};
  }

  Result<> read_routing() {
    RoutingOptions& routing = settings_.options.routing;
    std::vector<std::string> replaced;
    const Result<> chosen = choose_engines(settings_.engines, routing, replaced);
    for (const std::string& stand_in : replaced)
      not_as_given("routing_engine", "replaced", stand_in);
    if (!chosen) {
      if (auto passed = unusable("routing_engine", chosen.error().message); !passed) return passed;
      if (running_ != nullptr) {
        routing.engines = running_->options->routing.engines;
        routing.no_fallback = running_->options->routing.no_fallback;
      }
    }
    file_faults_ = read_routing_files(settings_.routing_files, routing, loaded_.notices);
    return read_tables();
  }

  Result<> read_tables() {
    RoutingOptions& routing = settings_.options.routing;
    if (std::count(routing.engines.begin(), routing.engines.end(), Engine::kFile) == 0) {
      for (const auto& [key, path] : {std::pair{"lfts_file", &settings_.lfts_file},
                                      {"lid_matrix_dump_file", &settings_.lid_matrix_file}}) {
        if (path->empty()) continue;
        not_as_given(key, "unapplied", fmt::format("{} does nothing without the file engine", key));
      }
      return {};
    }
    auto tables = read_table_files(settings_.lfts_file, settings_.lid_matrix_file);
    if (tables) {
      routing.table_files = std::move(*tables);
      return {};
    }
    const bool in_use = running_ != nullptr && running_->options->routing.table_files;
    if (in_use || routing.no_fallback || offline_) return tables.error();
    std::erase(routing.engines, Engine::kFile);
    if (routing.engines.empty()) routing.engines.push_back(Engine::kAuto);
    not_as_given("routing_engine", "replaced",
                 fmt::format("{}; {} takes the place of the file engine", tables.error().message,
                             engine_name(routing.engines.front())));
    return {};
  }

  Result<> read_routers() {
    const std::string& path = settings_.prefix_routes_file;
    if (path.empty() || (is_absent(path) && is_stock_path(path, kStockPrefixRoutes, places_))) {
      return {};
    }
    if (auto routes = read_prefix_routes(path, loaded_.notices)) {
      settings_.options.sa.prefix_routes = std::move(*routes);
    } else {
      notice("{}; paths to any other subnet lead to the first router", routes.error().message);
      report("prefix_routes_file", "unusable", routes.error().message);
    }
    return {};
  }

  /// The daemon goes on past a slip because a fabric needs it. Offline, whoever typed it can mend
  /// it.
  Result<> insist_on_flags() const {
    for (const auto& [assignment, verdict, explanation] : loaded_.keys) {
      if (!assignment.origin.starts_with('-')) continue;
      if (verdict != "honoured") return fail("{}: {}", assignment.origin, explanation);
      if (file_faults_.contains(assignment.value)) return file_faults_.at(assignment.value);
    }
    return {};
  }

  void read_names() {
    if (settings_.node_names_file.empty()) return;
    settings_.options.node_names = read_node_names(settings_.node_names_file, loaded_.notices);
    if (is_absent(settings_.node_names_file))
      report("node_name_map_name", "unusable", "There is no such file");
  }

  template <class... Args>
  void notice(fmt::format_string<Args...> format, Args&&... args) {
    loaded_.notices.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  void report(std::string_view key, std::string_view verdict, const std::string& explanation) {
    for (KeyReport& each : loaded_.keys) {
      if (each.assignment.key == key) each = {each.assignment, verdict, explanation};
    }
  }

  void not_as_given(const std::string& key, std::string_view verdict, const std::string& why) {
    notice("{}: {}", standing_[key].origin, why);
    report(key, verdict, why);
  }

  /// Whoever typed a flag is there to see the error. A file's line only earns a warning.
  Result<> unusable(const std::string& key, const std::string& cause) {
    const std::string& origin = standing_[key].origin;
    if (origin.starts_with('-')) return fail("{}: {}", origin, cause);
    not_as_given(key, "unusable", cause);
    return {};
  }

  const Places& places_;
  const Configuration* running_;
  /// No fabric waits for the result, so asking for tables that cannot be read is an error.
  bool offline_ = false;
  std::size_t malformed_lines_ = 0;
  Settings settings_;
  std::vector<KeySection> table_ = key_table(settings_);
  /// The last assignment to each key.
  std::map<std::string, Assignment> standing_;
  /// By path: the first fault in each file of routing hints.
  std::map<std::string, Error> file_faults_;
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
  if (path.empty() || marked_partitions_file(places) == path) return {};
  mkdir(places.cache_folder.c_str(), 0755);
  return replace_file(marker, path + "\n");
}

Result<> remember_guards(const std::vector<std::string>& guards, const Places& places) {
  if (marked_guards(places) == guards) return {};
  mkdir(places.cache_folder.c_str(), 0755);
  return replace_file(guards_marker(places),
                      fmt::format("{}\n{}\n", kGuardsHeading, fmt::join(guards, "\n")));
}

}  // namespace weft
