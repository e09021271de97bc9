#pragma once

#include <atomic>
#include <cstdint>

namespace weft::sa {

/// A number that one thread changes and any thread reads.
class Tally {
 public:
  std::uint64_t value() const { return value_.load(std::memory_order_relaxed); }
  void set(std::uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void add() { set(value() + 1); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

struct Tallies {
  Tally requests;
  Tally answers;
  Tally refusals;
  Tally repeats;
  Tally shed;
  Tally ignored;
  Tally reports;
  Tally waiting;
  Tally services;
  Tally subscriptions;
};

}  // namespace weft::sa
