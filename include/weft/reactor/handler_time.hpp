#pragma once

#include "weft/reactor/event_loop.hpp"

namespace weft {

/// How long a task, timer or batch of MADs kept its loop from everything else.
struct HandlerTime {
  /// This includes any time for which the system gave the processor to others.
  Duration elapsed{};
  Duration processor{};
};

}  // namespace weft
