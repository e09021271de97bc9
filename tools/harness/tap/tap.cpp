// Preloaded into ibsim, so that managers are measured by what reaches the fabric.
#include "harness/tap.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

namespace {

using weft::harness::TapCounters;

// Each of ibsim's datagrams is an address and then a MAD.
constexpr ssize_t kAddressBytes = 32;
constexpr ssize_t kDatagramBytes = kAddressBytes + 256;

TapCounters& map_counters() {
  const char* path = std::getenv(TapCounters::kFileVariable);
  const int file = path != nullptr ? open(path, O_RDWR) : -1;
  void* memory = mmap(nullptr, sizeof(TapCounters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) std::abort();
  return *static_cast<TapCounters*>(memory);
}

void observe(const std::uint8_t* mad) {
  const bool is_smp = (mad[1] & 0x7F) == 0x01;
  const bool is_set = mad[3] == 0x02;
  if (!is_smp || (mad[3] != 0x01 && !is_set)) return;

  static TapCounters& counters = map_counters();
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  counters.last_smp = now.count();
  ++(is_set ? counters.sets : counters.gets);
  if (!is_set) return;
  counters.last_set = now.count();
  if (mad[16] == 0x00 && mad[17] == 0x19) ++counters.lft_sets;
}

}  // namespace

extern "C" ssize_t read(int descriptor, void* buffer, size_t capacity) {
  static const auto system_read = reinterpret_cast<decltype(&read)>(dlsym(RTLD_NEXT, "read"));
  const ssize_t length = system_read(descriptor, buffer, capacity);
  if (length == kDatagramBytes) {
    observe(static_cast<const std::uint8_t*>(buffer) + kAddressBytes);
  }
  return length;
}
