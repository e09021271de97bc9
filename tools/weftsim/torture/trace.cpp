#include "weftsim/torture/trace.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>

#include "weft/base/text.hpp"
#include "weftsim/console.hpp"

namespace weft::sim {
namespace {

constexpr std::size_t kLinesKept = 80;

/// The exit ports of some LIDs, in groups of ten.
std::string exits_in(std::span<const std::uint8_t> table) {
  while (!table.empty() && table.back() == kNoPort.value()) table = table.first(table.size() - 1);
  std::string text;
  for (std::size_t lid = 0; lid < table.size(); ++lid) {
    text += lid % 10 == 0 ? " " : ",";
    if (table[lid] != kNoPort.value()) text += std::to_string(table[lid]);
  }
  return text;
}

class TraceSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  TraceSink(Trace& trace, model::Fabric& fabric) : trace_{trace}, fabric_{fabric} {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string_view text{message.payload.data(), message.payload.size()};
    const auto host = fabric_.clock().running_on;
    const std::string_view name = host ? std::string_view{fabric_.device(*host).description} : "";
    trace_.add(printable(name.substr(0, name.find(' '))), text);
    if (trace_.on_log) trace_.on_log(text);
  }
  void flush_() override {}

  Trace& trace_;
  model::Fabric& fabric_;
};

}  // namespace

Trace::Trace(model::Fabric& fabric, TraceLevel level)
    : fabric_{fabric}, level_{level}, usual_logger_{spdlog::default_logger()} {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("", std::make_shared<TraceSink>(*this, fabric)));
  if (level != TraceLevel::kSmps) return;
  fabric.on_response = [this](const model::SmpEvent& smp, const Mad& response) {
    const unsigned status = response.get(Mad::kDirectedStatus);
    std::string line = fmt::format("{} {} {:#x} at {} from {}", smp.is_set() ? "Set" : "Get",
                                   attribute_label(smp.attribute()), smp.modifier(),
                                   fabric_.label(smp.target), fabric_.label(smp.sender));
    if (const auto info = PortInfo::from(response.smp_data());
        smp.attribute() == AttributeId::kPortInfo) {
      line += fmt::format(": LID {}, state {}", info.get(PortInfo::kLid),
                          static_cast<int>(info.state()));
    }
    if (smp.attribute() == AttributeId::kLinearForwardingTable) {
      line += ":" + exits_in(response.smp_data());
    }
    if (smp.attribute() == AttributeId::kMulticastForwardingTable) {
      line +=
          fmt::format(": first MLID to ports {:#b}", Bits{0, 16}.read(response.smp_data().data()));
    }
    add("SMP", status == 0 ? line : fmt::format("{}, status {:#x}", line, status));
    return true;
  };
}

Trace::~Trace() {
  fabric_.on_response = nullptr;
  spdlog::set_default_logger(usual_logger_);
}

void Trace::add(std::string_view speaker, std::string_view text) {
  const std::chrono::duration<double> time = fabric_.now().time_since_epoch();
  std::string line = fmt::format("{:11.6f} {:<9} {}\n", time.count(), speaker, text);
  if (speaker != "SMP") digest_ = digest_ * 31 + std::hash<std::string>{}(line);
  if (level_ != TraceLevel::kQuiet) return fmt::print("{}", line);
  if (lines_.size() == kLinesKept) lines_.pop_front();
  lines_.push_back(std::move(line));
}

void Trace::show_switches() {
  if (level_ != TraceLevel::kSmps) return;
  for (const model::DeviceId id : fabric_.switches()) {
    const model::Device& device = fabric_.device(id);
    std::string links;
    for (model::PortId exit{id, 1}; exit.number <= device.port_count(); ++exit.number) {
      const auto far = fabric_.peer(exit);
      if (!far) continue;
      links += fmt::format("; {} to {} LID {}{}", exit.number, fabric_.label(*far),
                           fabric_.port(fabric_.end_port_of(*far)).lid(),
                           fabric_.port(exit).is_active() ? "" : " inactive");
    }
    if (!device.mft.empty()) links += fmt::format("; first MLID to ports {:#b}", device.mft[0][0]);
    say("{} has LID {}{}", fabric_.label({id, 0}), device.ports[0].lid(), links);
    say("its LFT, with top {}:{}", device.switch_info.get(SwitchInfo::kLinearFdbTop),
        exits_in(device.lft));
  }
}

std::string Trace::tail() const {
  std::string text;
  for (const std::string& line : lines_) text += line;
  return text;
}

}  // namespace weft::sim
