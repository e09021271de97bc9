#include "harness/probe/path_client.hpp"

#include <infiniband/umad.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "weft/wire/directed_smp.hpp"
#include "weft/wire/path_query.hpp"
#include "weft/wire/port_info.hpp"

namespace weft::harness {
namespace {

constexpr std::size_t kQueriesInFlight = 32;
constexpr int kPatienceMs = 10'000;
constexpr int kWatchPatienceMs = 100;
constexpr int kWatchIntervalMs = 5;
constexpr auto kManagementQKey = static_cast<int>(0x80010000);

// Plain blocking calls, so that the client costs the benchmark as little as it can.
class SaConnection {
 public:
  ~SaConnection() {
    if (port_ >= 0) umad_close_port(port_);
  }

  Result<> open() {
    umad_port_t local{};
    if (umad_init() < 0 || umad_get_port(nullptr, 0, &local) < 0) return Error{"no local port"};
    own_lid_ = Lid{local.base_lid};
    sa_lid_ = Lid{local.sm_lid};
    umad_release_port(&local);
    port_ = umad_open_port(nullptr, 0);
    const auto sa_class = static_cast<int>(MadClass::kSubnetAdministration);
    if (port_ >= 0) agent_ = umad_register(port_, sa_class, SaHeader::kVersion, 0, nullptr);
    if (agent_ < 0) return Error{"cannot register for the SA's class"};
    return {};
  }

  Result<> register_for_smps() {
    smp_agent_ = umad_register(port_, static_cast<int>(MadClass::kDirectedSmp), 1, 0, nullptr);
    if (smp_agent_ < 0) return Error{"cannot register for SMPs"};
    return {};
  }

  /// `await_path` takes the answer in.
  bool ask_for_master(std::uint32_t number) {
    buffer_ = {};
    const Mad request =
        directed_smp(Method::kGet, AttributeId::kPortInfo).set(Mad::kTransactionIdLow, number);
    std::ranges::copy(request.bytes, mad().begin());
    umad_set_addr(buffer_.data(), kPermissiveLid.value(), 0, 0, 0);
    return umad_send(port_, smp_agent_, buffer_.data(), Mad::kSize, kWatchPatienceMs, 0) == 0;
  }

  /// False once nothing has come for `ms`.
  bool await_path(int ms) {
    for (int length = Mad::kSize; umad_recv(port_, buffer_.data(), &length, ms) >= 0;
         length = Mad::kSize) {
      const Mad answer = Mad::from(mad());
      if (umad_status(buffer_.data()) != 0 || answer.get(Mad::kDirectedStatus) != 0) continue;
      if (answer.get(Mad::kClass) == MadClass::kSubnetAdministration) return true;
      sa_lid_ = PortInfo::from(answer.smp_data()).get(PortInfo::kMasterSmLid);
    }
    return false;
  }

  Lid own_lid() const { return own_lid_; }

  bool send(std::uint32_t number, Lid target, int patience_ms = kPatienceMs) {
    buffer_ = {};
    std::ranges::copy(path_query(number, own_lid_, target).bytes, mad().begin());
    umad_set_addr(buffer_.data(), sa_lid_.value(), 1, 0, kManagementQKey);
    return umad_send(port_, agent_, buffer_.data(), Mad::kSize, patience_ms, 0) == 0;
  }

  bool receive() {
    int length = Mad::kSize;
    return umad_recv(port_, buffer_.data(), &length, kPatienceMs) >= 0 &&
           umad_status(buffer_.data()) == 0;
  }

  /// What was last sent or received.
  std::span<std::uint8_t> mad() {
    return {static_cast<std::uint8_t*>(umad_get_mad(buffer_.data())), Mad::kSize};
  }

 private:
  int port_ = -1;
  int agent_ = -1;
  int smp_agent_ = -1;
  Lid own_lid_;
  Lid sa_lid_;
  std::array<std::uint64_t, 64> buffer_{};
};

}  // namespace

Result<> ask_for_paths(std::span<const Lid> targets) {
  SaConnection sa;
  if (const Result<> opened = sa.open(); !opened) return opened.error();
  for (std::uint32_t sent = 0, answered = 0; answered < targets.size(); ++answered) {
    for (; sent < std::min(targets.size(), answered + kQueriesInFlight); ++sent) {
      if (!sa.send(sent + 1, targets[sent])) return Error{"cannot send to the SA"};
    }
    if (!sa.receive()) return fail("the SA answered {} of {} queries", answered, targets.size());
    const auto header = SaHeader::from(sa.mad());
    const auto record = PathRecord::from(sa.mad().subspan(SaHeader::kSize));
    const std::uint32_t index = header.get(SaHeader::kTransactionIdLow) - 1;
    if (index >= sent) return Error{"the SA answered a query that was not sent"};
    const std::uint16_t status = header.get(SaHeader::kStatus);
    if (status != mad_status::kOk || record.get(PathRecord::kDestinationLid) != targets[index]) {
      return fail("the SA gave no path to LID {} (status {:#06x})", targets[index], status);
    }
  }
  return {};
}

Result<> watch_sa(bool follows) {
  SaConnection sa;
  Result<> opened = sa.open();
  if (opened && follows) opened = sa.register_for_smps();
  if (!opened) return opened;
  for (std::uint32_t number = 1; sa.send(number, sa.own_lid(), kWatchPatienceMs); ++number) {
    if (sa.await_path(kWatchIntervalMs)) {
      const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
      fmt::print("{}\n", now.count());
      std::fflush(stdout);
      std::this_thread::sleep_for(std::chrono::milliseconds{kWatchIntervalMs});
    } else if (follows && !sa.ask_for_master(number)) {
      break;
    }
  }
  return Error{"cannot send"};
}

}  // namespace weft::harness
