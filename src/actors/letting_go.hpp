#pragma once

#include <memory>

#include "weft/reactor/workers.hpp"

namespace weft {

/// Drops a reference on a worker, since freeing a whole fabric's worth would hold up the reactor.
inline void let_go(Workers& workers, std::shared_ptr<const void> value) {
  if (value) workers.submit([value = std::move(value)]() mutable { value.reset(); }, [] {});
}

}  // namespace weft
