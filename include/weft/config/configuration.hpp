#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/result.hpp"
#include "weft/config/command_line.hpp"
#include "weft/config/options.hpp"

namespace weft {

namespace log_flag {
inline constexpr std::uint8_t kError = 0x01;
inline constexpr std::uint8_t kInfo = 0x02;
inline constexpr std::uint8_t kVerbose = 0x04;
inline constexpr std::uint8_t kDebug = 0x08;
inline constexpr std::uint8_t kRoutingDumps = 0x40;
/// Marks the lines that also go to syslog. They are written whatever the mask.
inline constexpr std::uint8_t kSystem = 0x80;
}  // namespace log_flag

struct LogOptions {
  std::string file = "/var/log/opensm.log";
  std::uint8_t flags = log_flag::kError | log_flag::kInfo;
  /// 0 is no limit.
  std::uint32_t max_megabytes = 0;
  bool append = true;
  std::string prefix;
};

/// What concerns the daemon's process rather than the subnet.
struct ProcessOptions {
  /// 0: the first port with a link.
  Guid guid;
  bool daemon = false;
  LogOptions log;
  std::string dump_folder = "/var/log";
  /// Empty: the default place.
  std::string control_socket;
  /// Empty: no metrics.
  std::string metrics_listen;
};

/// Where files are looked for when nothing names them.
struct Places {
  std::vector<std::string> stock_folders{"/etc/opensm",     "/etc/rdma", "/usr/local/etc/opensm",
                                         "/usr/etc/opensm", "/etc/ofed", "/etc/ofa"};
  std::string cache_folder = "/var/cache/opensm";
  std::string dump_folder = "/var/log";

  /// Honours `OSM_CACHE_DIR` and `OSM_TMP_DIR`.
  static Places from_environment();
};

/// What one key that was given will do. Secrets are left out.
struct KeyReport {
  Assignment assignment;
  /// `honoured`, `replaced`, `unusable`, `unapplied`, `unneeded`, `unsupported`, `inert` or
  /// `unknown`.
  std::string_view verdict;
  std::string explanation;
};

/// Everything that the flags and files say, read and checked.
struct Configuration {
  std::shared_ptr<const Options> options;
  ProcessOptions process;
  /// What the operator should know, one line each.
  std::vector<std::string> notices;
  std::vector<KeyReport> keys;
  /// After a reload: the settings that have changed since the start, and are not in force as given.
  std::vector<std::string> unapplied;
  /// The keys whose values protect the fabric, and whose defaults would not.
  std::vector<std::string> guards;

  /// The files that were read. Empty where there was none.
  std::string config_file;
  std::string partitions_file;
  std::string qos_policy_file;

  /// What a reload starts from: the flags that still hold, and values by key, as text.
  CommandLine command_line;
  std::map<std::string, std::string> file_values;
  std::map<std::string, std::string> values;
  /// The malformed lines of the file that no reload has brought.
  std::size_t old_malformed_lines = 0;
};

Result<Configuration> load_configuration(const CommandLine& command_line, const Places& places);

/// For routing away from the fabric: no stock file is read, and no partitions or QoS policy.
/// A flag that cannot be honoured, or that names a faulty file, is an error and not a notice.
Result<Configuration> load_routing_configuration(const CommandLine& command_line);

/// Reads every file again. Keys that need a restart keep their values, and a notice names them.
/// A flag holds until the file's value for its key changes.
Result<Configuration> reload_configuration(const Configuration& running, const Places& places);

/// Notes in the cache folder that a partitions file is in use, so that a later
/// start without it is refused rather than opening the fabric. It blocks.
Result<> remember_partitions_file(const std::string& path, const Places& places);
/// The same for a configuration's `guards`, by name alone.
Result<> remember_guards(const std::vector<std::string>& guards, const Places& places);

/// A whole `opensm.conf` with the settings that the command line leads to, secrets included.
Result<std::string> configuration_text(const CommandLine& command_line, const Places& places);

}  // namespace weft
