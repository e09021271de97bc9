// Preloaded into ibsim, so that managers are measured by what reaches the fabric.
#include "harness/tap.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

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

TapCounters& counters() {
  static TapCounters& mapped = map_counters();
  return mapped;
}

std::int64_t now() {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

bool is_about_lft(const std::uint8_t* mad) { return mad[16] == 0x00 && mad[17] == 0x19; }

// ibsim answers each request before it reads the next.
bool is_serving_lft_set = false;

void observe_request(const std::uint8_t* mad) {
  const bool is_set = mad[3] == 0x02;
  is_serving_lft_set = is_set && mad[1] == 0x81 && is_about_lft(mad);
  if ((mad[1] & 0x7F) != 0x01 || (mad[3] != 0x01 && !is_set)) return;
  TapCounters& seen = counters();
  seen.last_smp = now();
  ++(is_set ? seen.sets : seen.gets);
  if (!is_set) return;
  seen.last_set = seen.last_smp.load();
  if (is_about_lft(mad)) ++seen.lft_sets;
}

// A request that was dropped comes back with its own method.
void observe_answer(const std::uint8_t* mad) {
  const bool is_taken = mad[3] == 0x81 && (mad[4] & 0x7F) == 0 && mad[5] == 0;
  TapCounters& seen = counters();
  if (!std::exchange(is_serving_lft_set, false) || !is_taken || !seen.is_recording) return;
  weft::harness::TappedWrite& entry = seen.writes[seen.recorded % seen.writes.size()];
  entry = {seen.last_set, static_cast<std::uint16_t>(mad[22] << 8 | mad[23]), mad[7], {}, {}};
  std::copy_n(mad + 64, entry.ports.size(), entry.ports.begin());
  std::copy_n(mad + 128, entry.path.size(), entry.path.begin());
  ++seen.recorded;
}

}  // namespace

extern "C" ssize_t read(int descriptor, void* buffer, size_t capacity) {
  static const auto system_read = reinterpret_cast<decltype(&read)>(dlsym(RTLD_NEXT, "read"));
  const ssize_t length = system_read(descriptor, buffer, capacity);
  if (length == kDatagramBytes) {
    observe_request(static_cast<const std::uint8_t*>(buffer) + kAddressBytes);
  }
  return length;
}

extern "C" ssize_t write(int descriptor, const void* buffer, size_t length) {
  static const auto system_write = reinterpret_cast<decltype(&write)>(dlsym(RTLD_NEXT, "write"));
  if (length == kDatagramBytes) {
    observe_answer(static_cast<const std::uint8_t*>(buffer) + kAddressBytes);
  }
  return system_write(descriptor, buffer, length);
}
