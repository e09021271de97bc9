#pragma once

#include <cstddef>
#include <functional>

namespace weft {

/// Lets a pure computation use several cores. This base class uses the calling thread alone.
class Parallel {
 public:
  virtual ~Parallel() = default;

  /// Calls `body` once with each index below `count`, in any order, and waits for all calls.
  virtual void for_each(std::size_t count, const std::function<void(std::size_t)>& body) {
    for (std::size_t index = 0; index < count; ++index) body(index);
  }

  static Parallel& serial() {
    static Parallel instance;
    return instance;
  }
};

}  // namespace weft
