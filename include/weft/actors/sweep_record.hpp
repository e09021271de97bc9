#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weft/reactor/event_loop.hpp"
#include "weft/routing/pass.hpp"

namespace weft {

enum class SweepCause : std::uint8_t { kStart, kTakeover, kTrap, kTimer, kRequest, kAudit, kRetry };

std::string_view cause_name(SweepCause cause);

/// One round of reading, routing and writing, from its cause to the last confirmation.
struct SweepRecord {
  std::uint64_t number = 0;
  SweepCause cause = SweepCause::kStart;
  /// For people: what the sweep found, such as the link that was lost.
  std::string summary;

  TimePoint started;
  /// The phases add up to the whole. One that a further fault repeated counts each time.
  Duration discovery{};
  Duration routing{};
  Duration programming{};
  Duration activation{};

  std::uint64_t gets = 0;
  std::uint64_t sets = 0;
  std::uint64_t retries = 0;
  std::uint64_t unanswered = 0;
  std::uint64_t lft_blocks = 0;
  std::uint64_t paths_moved = 0;
  /// The last routing pass, if the sweep needed one.
  std::optional<PassKind> pass;
  bool succeeded = true;

  Duration total() const { return discovery + routing + programming + activation; }
};

}  // namespace weft
