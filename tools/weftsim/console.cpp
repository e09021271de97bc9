#include "weftsim/console.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/health.hpp"
#include "weftsim/attribute_names.hpp"
#include "weftsim/faults.hpp"

namespace weft::sim {
namespace {

using Json = nlohmann::ordered_json;

Json count_json(model::SmpCount count) { return {{"gets", count.gets}, {"sets", count.sets}}; }

}  // namespace

std::string attachment_text(model::PortId end) {
  return fmt::format("{}:{}", end.device, end.number);
}

Result<model::PortId> Console::end_port_named(Words words) const {
  if (words.empty()) return home_;
  const auto port = fabric_.find(words[0]);
  if (!port) return port.error();
  return fabric_.end_port_of(*port);
}

Reply Console::run(Words words, const Task& catch_up) {
  const std::string_view command = words.empty() ? "" : words[0];
  const Words rest = words.subspan(words.empty() ? 0 : 1);
  if (command == "health" && rest.size() >= 2) return health(rest);
  if (command == "lft-writes" && rest.size() == 1) return take_lft_writes(rest[0] == "on");
  if (command == "locate") {
    const auto end = end_port_named(rest);
    return end ? Reply{0, attachment_text(*end)} : Reply{kExitBadUsage, end.error().message};
  }
  if (command == "stats") {
    Reply reply{0, stats()};
    if (!rest.empty()) {
      fabric_.counters = {};
      hosts_.counters = {};
      counting_since_ = fabric_.now();
      last_fault_.reset();
    }
    return reply;
  }
  if (command != "fault") return {kExitBadUsage, "the model does not know this command"};
  if (const Result<> done = inject_fault(fabric_, hosts_, rest); !done) {
    return {kExitBadUsage, done.error().message};
  }
  // No program could see the fault while the model was busy making it.
  catch_up();
  last_fault_ = fabric_.now();
  return {};
}

/// The words say whether to judge switch pairs and credit loops, and then where to look from.
Reply Console::health(Words words) const {
  const auto start = end_port_named(words.subspan(2));
  if (!start) return {kExitBadUsage, start.error().message};
  const model::Health health = model::check_health(fabric_, {.seen_from = *start,
                                                             .switch_pairs = words[0] == "1",
                                                             .manager_pairs = false,
                                                             .credit_loops = words[1] == "1"});
  std::vector<std::string> faults = health.faults();
  if (auto fault = hosts_.undelivered(reachable_end_ports(fabric_, *start))) {
    faults.push_back(*std::move(fault));
  }
  if (faults.empty()) return {0, fmt::format("healthy: {} end ports\n", health.end_ports)};
  Reply reply{kExitUnhealthy};
  for (const std::string& fault : faults) reply.text += fault + "\n";
  return reply;
}

Reply Console::take_lft_writes(bool record_more) {
  Reply reply;
  for (auto& [time, taken] : std::exchange(lft_writes_, {})) {
    taken.ms = milliseconds_at(time);
    reply.text += bytes_of(taken);
  }
  fabric_.on_set = nullptr;
  if (!record_more) return reply;
  fabric_.on_set = [this](const model::SmpEvent& set) {
    if (set.attribute() != AttributeId::kLinearForwardingTable) return;
    const Guid guid = fabric_.device(set.target.device).info.get(NodeInfo::kNodeGuid);
    TakenBlock taken{0, guid.value(), set.modifier(), {}};
    std::ranges::copy(set.request.smp_data(), taken.ports.begin());
    lft_writes_.emplace_back(fabric_.now(), taken);
  };
  return reply;
}

double Console::milliseconds_at(TimePoint time) const {
  return std::chrono::duration<double, std::milli>{time - counting_since_}.count();
}

std::string Console::stats() const {
  const model::Counters& counters = fabric_.counters;
  const auto milliseconds = [this](std::optional<TimePoint> time) {
    return time ? Json(milliseconds_at(*time)) : Json{};
  };
  Json attributes = Json::object();
  Json senders = Json::object();
  for (const auto& [port, sent] : counters.by_sender) {
    Json& sender = senders[fabric_.label(port)] = count_json(sent.total);
    sender["widest_window"] = sent.widest_window;
    for (const auto& [attribute, count] : sent.by_attribute) {
      sender["by_attribute"][attribute_label(attribute)] = count_json(count);
      attributes[attribute_label(attribute)] = count_json(counters.of(attribute));
    }
  }
  const model::SmpCount total = counters.total();
  const Json all{{"smps", total.gets + total.sets},
                 {"gets", total.gets},
                 {"sets", total.sets},
                 {"lost", counters.lost},
                 {"overflowed", counters.overflowed},
                 {"overflowed_in_transit", counters.overflowed_in_transit},
                 {"refused", counters.refused},
                 {"key_violations", counters.key_violations},
                 {"traps", counters.traps},
                 {"traps_repressed", counters.traps_repressed},
                 {"gmps", counters.gmps},
                 {"counter_mads", counters.performance.gets + counters.performance.sets},
                 {"deepest_queue", counters.deepest_queue},
                 {"joins_answered", hosts_.counters.accepted},
                 {"joins_refused", hosts_.counters.refused},
                 {"joins_waiting", hosts_.waiting()},
                 {"now_ms", milliseconds(fabric_.now())},
                 {"last_fault_ms", milliseconds(last_fault_)},
                 {"first_smp_ms", milliseconds(counters.first_smp)},
                 {"last_smp_ms", milliseconds(counters.last_smp)},
                 {"last_set_ms", milliseconds(counters.last_set)},
                 {"first_counter_mad_ms", milliseconds(counters.first_performance)},
                 {"last_counter_mad_ms", milliseconds(counters.last_performance)},
                 {"last_join_ms", milliseconds(hosts_.counters.last_answer)},
                 {"by_attribute", attributes},
                 {"by_sender", senders}};
  return all.dump(2) + "\n";
}

}  // namespace weft::sim
