#include "control/events/event_log.hpp"

#include <fstream>

#include "control/answer.hpp"
#include "weft/base/large_text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

constexpr std::string_view kEventsHeading = R"({"format":"weft-events","version":1})";

}  // namespace

Result<> EventLog::read(const std::string& path) {
  bool has_heading = false;
  return scan_lines(path, [&](const Line& line) -> Result<> {
    if (!std::exchange(has_heading, true))
      return line.text == kEventsHeading ? Result<>{} : fail("expected {}", kEventsHeading);
    Answer event = Answer::parse(line.text, nullptr, false);
    if (!event.is_object() || !event["number"].is_number_unsigned() ||
        !event["unix_us"].is_number_integer() || !event["kind"].is_string() ||
        !event["text"].is_string()) {
      return {};
    }
    last_number_ = event["number"];
    keep({event["unix_us"], std::string{line.text} + '\n'});
    return {};
  });
}

const std::string& EventLog::add(const FabricEvent& event) {
  Answer ends = Answer::array();
  for (const CableEnd& end : event.ends)
    ends.push_back({{"guid", fmt::format("{}", end.port_guid)}, {"port", end.port.value()}});
  const std::int64_t time = unix_microseconds(event.time);
  keep({time, as_line({{"number", ++last_number_},
                       {"unix_us", time},
                       {"kind", event.kind},
                       {"text", event.text},
                       {"ends", std::move(ends)}})});
  ++unstored_;
  return entries_.back().line;
}

void EventLog::keep(Entry entry) {
  entry.line.shrink_to_fit();
  entries_.push_back(std::move(entry));
  if (entries_.size() > kKept) entries_.pop_front();
}

std::string EventLog::lines(WallTime since, std::size_t most) const {
  std::vector<const Entry*> chosen;
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && chosen.size() < most; ++entry) {
    if (entry->unix_us >= unix_microseconds(since)) chosen.push_back(&*entry);
  }
  constexpr std::size_t kUsualEventBytes = 300;
  std::string text = room_for_text(chosen.size() * kUsualEventBytes);
  for (auto entry = chosen.rbegin(); entry != chosen.rend(); ++entry) text += (*entry)->line;
  return text;
}

EventLog::FileUpdate EventLog::take_update(bool whole) {
  const std::size_t fresh = std::exchange(unstored_, 0);
  if (fresh == 0 && !whole) return {};
  if (whole || lines_in_file_ == 0 || fresh > kKept || lines_in_file_ + fresh > 2 * kKept) {
    lines_in_file_ = entries_.size() + 1;
    return {fmt::format("{}\n{}", kEventsHeading, lines({}, kKept)), true};
  }
  lines_in_file_ += fresh;
  return {lines({}, fresh), false};
}

Result<> EventLog::FileUpdate::write_to(const std::string& path) const {
  if (replaces) return replace_file(path, lines);
  if (lines.empty()) return {};
  // Opened for reading too, so that a file that was removed is not begun without its heading.
  std::fstream file{path, std::ios::in | std::ios::out | std::ios::ate};
  if (file << lines << std::flush) return {};
  return fail("{}: cannot append: {}", path, std::generic_category().message(errno));
}

}  // namespace weft
