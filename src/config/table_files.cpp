#include "weft/config/table_files.hpp"

#include <algorithm>

#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

/// Five times what the largest possible fat tree needs.
constexpr std::size_t kMaxTableEntries = std::size_t{1} << 30;
constexpr std::uint64_t kNoListedHops = 0xFF;

/// Takes words off the front of a line without allocating: these files have millions of lines.
class TableWords {
 public:
  explicit TableWords(std::string_view text) : rest_{text} {}

  /// Empty at the end of the line.
  std::string_view next() {
    const auto parts = [](char letter) { return letter == ' ' || letter == '\t' || letter == ':'; };
    const auto start = std::find_if_not(rest_.begin(), rest_.end(), parts);
    const auto end = std::find_if(start, rest_.end(), [&](char letter) {
      return parts(letter) || (letter == '#' && *start != '#');
    });
    rest_ = {end, rest_.end()};
    return {start, end};
  }

  /// The word after `keyword`, or nothing.
  std::string_view after(std::string_view keyword) {
    for (std::string_view word = next(); !word.empty(); word = next()) {
      if (equals_ignoring_case(word, keyword)) return next();
    }
    return {};
  }

 private:
  std::string_view rest_;
};

bool ends_table_fields(std::string_view word) { return word.empty() || word.front() == '#'; }

/// "Lid Out Destination", "Port Info", "LID : Port : Hops", "42 lids dumped" and the like.
bool is_table_decoration(std::string_view first_word, TableWords rest) {
  if (equals_ignoring_case(first_word, "lid") || equals_ignoring_case(first_word, "port")) {
    return true;
  }
  return parse_unsigned(first_word, 10) && equals_ignoring_case(rest.after("lids"), "dumped");
}

class TableFileParser {
 public:
  enum class Kind { kLfts, kHopMatrix };

  static Result<TableFile> read(const std::string& path, Kind kind) {
    TableFileParser parser{path, kind};
    const Result<> scanned = scan_lines(path, [&](const Line& line) { return parser.take(line); });
    if (!scanned) return scanned.error();
    if (parser.file_.switches.empty()) return fail("{}: lists no switch", path);
    return std::move(parser.file_);
  }

 private:
  TableFileParser(const std::string& path, Kind kind) : kind_{kind}, file_{.name = path} {}

  Result<> take(const Line& line) {
    TableWords words{line.text};
    const std::string_view first = words.next();
    if (first.starts_with("0x") || first.starts_with("0X")) return take_entry(line, first, words);
    if (first.starts_with('#') || is_table_decoration(first, words)) return {};
    if (equals_ignoring_case(first, "multicast")) return fail("these are multicast tables");
    const bool matrix = equals_ignoring_case(first, "switch");
    if (matrix || equals_ignoring_case(first, "unicast")) {
      return open_switch(words.after("guid"), matrix ? Kind::kHopMatrix : Kind::kLfts);
    }
    // What precedes "Switch" in opensm.fdbs is a function's name, which has changed over the years.
    if (equals_ignoring_case(words.next(), "switch")) return open_switch(words.next(), Kind::kLfts);
    return fail("expected a switch's heading or a LID such as 0x0001, not \"{}\"",
                printable(line.text.substr(0, 60)));
  }

  Result<> open_switch(std::string_view guid_text, Kind kind) {
    const auto guid = parse_unsigned(guid_text, 16);
    if (!guid)
      return fail("the heading lacks the switch's GUID, as in \"guid 0x0002c90200000010\"");
    if (kind != kind_) {
      return kind == Kind::kLfts ? fail("these are forwarding tables, not a hop matrix")
                                 : fail("this is a hop matrix, not forwarding tables");
    }
    const auto [table, fresh] = file_.switches.try_emplace(Guid{*guid});
    if (!fresh) return fail("switch {} is listed twice", Guid{*guid});
    if (file_.switches.size() > kMaxUnicastLid.value()) return fail("more switches than LIDs");
    table_ = &table->second;
    return {};
  }

  Result<> take_entry(const Line& line, std::string_view lid_text, TableWords words) {
    if (table_ == nullptr) return fail("an entry comes before the first switch's heading");
    const auto lid = parse_unsigned(lid_text, 16);
    if (!lid || *lid > kMaxUnicastLid.value()) {
      return fail("\"{}\" is not a unicast LID (0x0001 to 0xbfff)", printable(lid_text));
    }
    const std::size_t size_before = table_->ports.size();
    Result<> taken = kind_ == Kind::kLfts ? take_port(line, Lid{*lid}, words.next())
                                          : take_hops(line, Lid{*lid}, words);
    if (!taken) return taken;
    entries_ += table_->ports.size() - size_before;
    if (entries_ > kMaxTableEntries) return fail("more than {} entries", kMaxTableEntries);
    return take_owner(Lid{*lid}, words.after("portguid"));
  }

  Result<> take_port(const Line& line, Lid lid, std::string_view text) {
    const auto port = parse_unsigned(text, 10);
    if (!port && equals_ignoring_case(text, "unreachable")) return {};
    if (!port || *port > kNoPort.value()) {
      return fail("expected a decimal port from 0 to 255 after the LID, not \"{}\"",
                  printable(text));
    }
    std::vector<std::uint8_t>& ports = table_->ports;
    if (ports.size() <= lid.value()) ports.resize(lid.value() + 1, kNoPort.value());
    std::uint8_t& entry = ports[lid.value()];
    if (entry != kNoPort.value() && entry != *port) {
      return fail("LID {:#06x} already has port {} on this switch", lid.value(), entry);
    }
    entry = static_cast<std::uint8_t>(*port);
    note_port(line, PortNum{entry});
    return {};
  }

  Result<> take_hops(const Line& line, Lid lid, TableWords& words) {
    hops_.clear();
    for (std::string_view word = words.next(); !ends_table_fields(word); word = words.next()) {
      const auto hops = parse_unsigned(word, 16);
      if (!hops || *hops > kNoListedHops) {
        return fail("expected hops in hex from 00 to ff, not \"{}\"", printable(word));
      }
      hops_.push_back(*hops);
    }
    if (hops_.size() < 2 || hops_.size() > kNoPort.value()) {
      return fail("expected the fewest hops and then the hops by each of 1 to 254 ports");
    }
    const std::uint64_t fewest = *std::min_element(hops_.begin() + 1, hops_.end());
    for (std::size_t port = 1; port < hops_.size() && fewest != kNoListedHops; ++port) {
      if (hops_[port] != fewest) continue;
      table_->ports.push_back(static_cast<std::uint8_t>(port));
      note_port(line, PortNum{port});
    }
    table_->ports.push_back(kNoPort.value());
    table_->lids.push_back(lid);
    return {};
  }

  Result<> take_owner(Lid lid, std::string_view text) {
    if (text.empty()) return {};
    const auto guid = parse_unsigned(text.substr(0, text.find(')')), 16);
    if (!guid) return fail("\"{}\" is not a port GUID", printable(text));
    if (file_.owners.size() <= lid.value()) file_.owners.resize(lid.value() + 1);
    Guid& owner = file_.owners[lid.value()];
    if (owner != Guid{} && owner != Guid{*guid}) {
      return fail("LID {:#06x} belongs to port {} earlier in the file", lid.value(), owner);
    }
    owner = Guid{*guid};
    return {};
  }

  void note_port(const Line& line, PortNum port) {
    if (port == kNoPort || port <= table_->highest_port) return;
    table_->highest_port = port;
    table_->highest_port_line = line.number;
  }

  Kind kind_;
  TableFile file_;
  ListedTable* table_ = nullptr;
  std::size_t entries_ = 0;
  std::vector<std::uint64_t> hops_;
};

}  // namespace

Result<TableFile> read_lft_file(const std::string& path) {
  return TableFileParser::read(path, TableFileParser::Kind::kLfts);
}

Result<std::shared_ptr<const TableFiles>> read_table_files(const std::string& lfts_path,
                                                           const std::string& hop_matrix_path) {
  if (lfts_path.empty() && hop_matrix_path.empty()) return {nullptr};
  TableFiles files;
  if (!lfts_path.empty()) {
    Result<TableFile> lfts = read_lft_file(lfts_path);
    if (!lfts) return lfts.error();
    files.lfts = *std::move(lfts);
  }
  if (!hop_matrix_path.empty()) {
    Result<TableFile> hops =
        TableFileParser::read(hop_matrix_path, TableFileParser::Kind::kHopMatrix);
    if (!hops) return hops.error();
    files.hop_matrix = *std::move(hops);
  }
  return std::make_shared<const TableFiles>(std::move(files));
}

}  // namespace weft
