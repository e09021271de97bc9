#include "weft/config/routing_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <unordered_set>

#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

/// Takes a line's GUID and the text after it. An error says what could not be used.
using GuidLineReader = std::function<Result<>(Guid, std::string_view)>;

// These files only label or steer, so no fault in one is worth a fabric without a manager.
// The first one is returned too.
std::optional<Error> read_guid_lines(const std::string& path, const GuidLineReader& take,
                                     std::vector<std::string>& warnings) {
  constexpr std::size_t kMaxBytes = std::size_t{32} << 20;
  constexpr std::size_t kGuidDigits = 16;
  const auto file = TextFile::read(path, kMaxBytes);
  if (!file) {
    warnings.push_back(file.error().message + "; going on without it");
    return file.error();
  }
  std::optional<Error> first;
  LineWarnings faults{*file, warnings};
  for (const Line& line : file->lines()) {
    if (line.without_comment().empty()) continue;
    const std::string_view word = line.text.substr(0, line.text.find_first_of(" \t#,\""));
    // By C's rules a GUID that has lost its 0x would be misread as octal.
    const bool bare_hex = word.size() == kGuidDigits && parse_unsigned(word, 16) &&
                          (word.starts_with('0') || !parse_unsigned(word));
    const auto guid = parse_unsigned(word, bare_hex ? 16 : 0);
    if (!guid) {
      const std::string cause =
          fmt::format("expected a GUID such as 0x0002c90300b20000, not \"{}\"",
                      printable(split(line.text).front().substr(0, 40)));
      faults.skip(line, cause);
      if (!first) first = file->error_at(line, cause);
      continue;
    }
    std::string_view rest = trim(line.text.substr(word.size()));
    if (rest.starts_with(',')) rest = trim(rest.substr(1));
    if (const auto taken = take(Guid{*guid}, rest); !taken) {
      faults.add(line, taken.error().message);
      if (!first) first = file->error_at(line, taken.error().message);
    }
  }
  return first;
}

std::vector<std::string_view> fields_before_comment(std::string_view text) {
  return split(text.substr(0, text.find('#')), " \t,");
}

Result<std::uint8_t> small_number(std::string_view word, std::string_view what, unsigned most) {
  const auto number = parse_unsigned(word);
  if (!number || *number < 1 || *number > most) {
    return fail("a {} is a number from 1 to {}, not \"{}\"", what, most, printable(word));
  }
  return static_cast<std::uint8_t>(*number);
}

Result<std::uint8_t> external_port_number(std::string_view word) {
  return small_number(word, "port", kNoPort.value() - 1U);
}

GuidLineReader guid_list_reader(std::vector<Guid>& list) {
  return [&list, seen = std::unordered_set<Guid>{}](Guid guid,
                                                    std::string_view rest) mutable -> Result<> {
    if (seen.insert(guid).second) list.push_back(guid);
    // Other words after the GUID are remarks, but a second GUID would be lost without a word.
    if (rest.starts_with("0x")) return fail("only the first GUID on a line counts");
    return {};
  };
}

Result<> take_switch_id(RoutingOptions& options, Guid guid, std::string_view rest) {
  const auto fields = fields_before_comment(rest);
  const auto id = fields.empty() ? std::nullopt : parse_unsigned(fields[0]);
  if (!id) return fail("expected a switch GUID and then a number, its id");
  options.switch_ids[guid] = *id;
  return {};
}

Result<> take_port_order(RoutingOptions& options, Guid guid, std::string_view rest) {
  std::vector<PortNum> ports;
  for (const std::string_view field : fields_before_comment(rest)) {
    const auto port = external_port_number(field);
    if (!port) return port.error();
    if (std::count(ports.begin(), ports.end(), PortNum{*port}) != 0) {
      return fail("port {} is listed twice", *port);
    }
    ports.emplace_back(*port);
  }
  if (ports.empty()) return fail("expected a switch GUID and then its ports, in order");
  options.port_search_order.emplace(guid, std::move(ports));
  return {};
}

Result<> take_hop_weight(RoutingOptions& options, Guid guid, std::string_view rest) {
  const auto fields = fields_before_comment(rest);
  if (fields.size() != 2) return fail("expected a switch GUID, a port and a weight");
  const auto port = external_port_number(fields[0]);
  if (!port) return port.error();
  const auto weight = small_number(fields[1], "weight", 255);
  if (!weight) return weight.error();
  options.hop_weights[{guid, PortNum{*port}}] = *weight;
  return {};
}

Result<> take_unprofiled_port(RoutingOptions& options, Guid guid, std::string_view rest) {
  const auto fields = fields_before_comment(rest);
  if (fields.empty()) return fail("expected a switch GUID and a port");
  const auto port = external_port_number(fields[0]);
  if (!port) return port.error();
  options.unprofiled_ports.emplace_back(guid, PortNum{*port});
  return {};
}

std::optional<Engine> stand_in_for(std::string_view foreign_name) {
  constexpr std::array<std::pair<std::string_view, Engine>, 14> kStandIns{{
      {"ar_updn", Engine::kUpdn},
      {"ar_ftree", Engine::kFtree},
      {"ar_minhop", Engine::kAuto},
      {"ar_dor", Engine::kAuto},
      {"ar_torus", Engine::kAuto},
      {"pqft", Engine::kFtree},
      {"dfp", Engine::kAuto},
      {"dfp2", Engine::kAuto},
      {"chain", Engine::kAuto},
      {"kdor-hc", Engine::kAuto},
      {"kdor-ghc", Engine::kAuto},
      {"nue", Engine::kAuto},
      {"torus-2QoS", Engine::kAuto},
      {"torus-2QoS-v2", Engine::kAuto},
  }};
  for (const auto& [name, engine] : kStandIns) {
    if (equals_ignoring_case(name, foreign_name)) return engine;
  }
  return std::nullopt;
}

}  // namespace

bool is_absent(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

std::map<std::string, Error> read_routing_files(const RoutingFiles& files, RoutingOptions& options,
                                                std::vector<std::string>& warnings) {
  const std::array<std::pair<const std::string&, GuidLineReader>, 8> readers{{
      {files.roots, guid_list_reader(options.roots)},
      {files.compute_ports, guid_list_reader(options.compute_ports)},
      {files.io_ports, guid_list_reader(options.io_ports)},
      {files.routing_order, guid_list_reader(options.routing_order)},
      {files.switch_ids, std::bind_front(take_switch_id, std::ref(options))},
      {files.port_search_order, std::bind_front(take_port_order, std::ref(options))},
      {files.hop_weights, std::bind_front(take_hop_weight, std::ref(options))},
      {files.unprofiled_ports, std::bind_front(take_unprofiled_port, std::ref(options))},
  }};
  std::map<std::string, Error> faults;
  for (const auto& [path, reader] : readers) {
    if (path.empty()) continue;
    if (const auto fault = read_guid_lines(path, reader, warnings)) faults.emplace(path, *fault);
  }
  std::sort(options.unprofiled_ports.begin(), options.unprofiled_ports.end());
  return faults;
}

Result<> choose_engines(std::string_view list, RoutingOptions& options,
                        std::vector<std::string>& warnings) {
  Result<> outcome;
  options.engines.clear();
  options.no_fallback = false;
  for (const std::string_view name : split(list, ", \t")) {
    if (const auto engine = engine_named(name)) {
      options.engines.push_back(*engine);
    } else if (equals_ignoring_case(name, "no_fallback")) {
      options.no_fallback = true;
    } else if (const auto stand_in = stand_in_for(name)) {
      options.engines.push_back(*stand_in);
      warnings.push_back(fmt::format("Weft has no routing engine {}; {} takes its place", name,
                                     engine_name(*stand_in)));
    } else {
      outcome = fail(
          "no routing engine is called \"{}\"; choose from auto, ftree, updn, dnup, minhop, dor, "
          "lash, sssp, dfsssp and file",
          printable(name));
    }
  }
  if (options.engines.empty()) options.engines.push_back(Engine::kAuto);
  return outcome;
}

std::map<Guid, std::string> read_node_names(const std::string& path,
                                            std::vector<std::string>& warnings) {
  std::map<Guid, std::string> names;
  const auto take = [&names](Guid guid, std::string_view rest) -> Result<> {
    std::string_view name = trim(rest.substr(0, rest.find('#')));
    if (rest.starts_with('"')) {
      const std::size_t end = rest.find('"', 1);
      if (end == std::string_view::npos) return fail("the name has no closing quote");
      name = rest.substr(1, end - 1);
    }
    if (name.empty()) return fail("expected a node GUID and then a name");
    names.emplace(guid, name);
    return {};
  };
  read_guid_lines(path, take, warnings);
  return names;
}

}  // namespace weft
