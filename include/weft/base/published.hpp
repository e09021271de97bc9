#pragma once

#include <atomic>
#include <memory>
#include <vector>

namespace weft {

/// An immutable value that one thread replaces and any thread reads, neither ever waiting.
/// (`std::atomic<std::shared_ptr>` spins on a lock.)
template <class T>
class Published {
 public:
  using Pointer = std::shared_ptr<const T>;

  /// Null until the first `publish`.
  Pointer read() const {
    readers_.fetch_add(1);
    const Pointer* current = current_.load();
    Pointer copy = current != nullptr ? *current : nullptr;
    readers_.fetch_sub(1);
    return copy;
  }

  void publish(Pointer value) {
    holders_.push_back(std::make_unique<Pointer>(std::move(value)));
    current_.store(holders_.back().get());
    // A reader that arrives from now on sees the new holder, so the others are unreachable.
    if (readers_.load() == 0) holders_.erase(holders_.begin(), holders_.end() - 1);
  }

 private:
  std::atomic<const Pointer*> current_{nullptr};
  mutable std::atomic<unsigned> readers_{0};
  std::vector<std::unique_ptr<Pointer>> holders_;
};

}  // namespace weft
