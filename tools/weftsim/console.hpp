#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/fabric.hpp"
#include "model/hosts.hpp"
#include "weftsim/attribute_names.hpp"
#include "weftsim/channel.hpp"

namespace weft::sim {

struct Reply {
  int status = 0;
  std::string text;
};

inline constexpr int kExitUnhealthy = 1;
inline constexpr int kExitBadUsage = 2;

/// What `weftsim attach`, `fault`, `stats` and `health` ask of a running model.
class Console {
 public:
  using Words = std::span<const std::string_view>;

  /// `home` is where the model's own command is attached.
  Console(model::Fabric& fabric, model::PortId home)
      : fabric_{fabric}, home_{home}, hosts_{fabric} {}

  /// `catch_up` brings the model's clock up to real time.
  Reply run(Words words, const Task& catch_up);
  /// The counters as JSON, with times in milliseconds since they were last reset.
  std::string stats() const;

 private:
  Result<model::PortId> end_port_named(Words words) const;
  Reply health(Words words) const;
  Reply take_lft_writes(bool record_more);
  double milliseconds_at(TimePoint time) const;

  model::Fabric& fabric_;
  model::PortId home_;
  model::Hosts hosts_;
  TimePoint counting_since_;
  std::optional<TimePoint> last_fault_;
  std::vector<std::pair<TimePoint, TakenBlock>> lft_writes_;
};

/// The value of `kPortVariable` for an end port.
std::string attachment_text(model::PortId end);

}  // namespace weft::sim
