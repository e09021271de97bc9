#pragma once

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <memory>

#include "weftsim/channel.hpp"

namespace weft::sim {

/// Carries a program's writes to the model in shared memory. A message on a socket costs both
/// sides far more than the kernel's `write` does, and would hide what the program itself costs.
/// One side pushes and the other pops. All zeros is an empty ring.
class WriteRing {
 public:
  struct Unmap {
    void operator()(WriteRing* ring) const { munmap(ring, sizeof *ring); }
  };
  using Mapping = std::unique_ptr<WriteRing, Unmap>;

  static OwnedFd new_file() { return file_holding(std::string(sizeof(WriteRing), 0)); }

  /// Null on failure.
  static Mapping map(const OwnedFd& file) {
    void* const memory = mmap(nullptr, sizeof(WriteRing), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_POPULATE, file.get(), 0);
    return Mapping{memory != MAP_FAILED ? static_cast<WriteRing*>(memory) : nullptr};
  }

  /// False if the ring is full, or the write is longer than one MAD.
  bool push(std::string_view bytes) {
    const std::uint32_t count = pushed_.load(std::memory_order_relaxed);
    Slot& slot = slots_[count % kSlots];
    if (count - popped_ == kSlots || bytes.size() > slot.bytes.size()) return false;
    slot.size = bytes.copy(slot.bytes.data(), bytes.size());
    pushed_ = count + 1;
    return true;
  }
  /// True, once, if the model must be woken to see what was pushed.
  bool take_wake_request() { return wants_waking_ && wants_waking_.exchange(false); }

  /// Calls `use` with the oldest write. False if there is none.
  template <class Use>
  bool pop(Use use) {
    const std::uint32_t count = popped_.load(std::memory_order_relaxed);
    if (count == pushed_) return false;
    const Slot& slot = slots_[count % kSlots];
    use(std::string_view{slot.bytes.data(), slot.bytes.size()}.substr(0, slot.size));
    popped_.store(count + 1, std::memory_order_release);
    return true;
  }
  /// False if a write is waiting already.
  bool request_waking() {
    wants_waking_ = true;
    return popped_ == pushed_;
  }

  static constexpr std::uint32_t kSlots = 512;

 private:
  struct Slot {
    std::size_t size;
    std::array<char, 64 + 256> bytes;
  };

  alignas(64) std::atomic<std::uint32_t> pushed_;
  alignas(64) std::atomic<std::uint32_t> popped_;
  alignas(64) std::atomic<bool> wants_waking_;
  std::array<Slot, kSlots> slots_;
};

}  // namespace weft::sim
