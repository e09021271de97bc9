#pragma once

#include <chrono>
#include <cstddef>

/// Everything that hosts can make the SA hold or do has a bound here. docs/sa.md lists them.
namespace weft::sa::limits {

/// Requests in each of the three backlogs. When one is full, a source still gets its reserve.
inline constexpr std::size_t kWaiting = 65'536;
inline constexpr std::size_t kWaitingPerSource = 16'384;
inline constexpr std::size_t kReservePerSource = 2;
/// By then the host has given up or asked again.
inline constexpr std::chrono::seconds kPatience{4};

/// Requests from ports that the next view may show.
inline constexpr std::size_t kEarly = 32'768;

inline constexpr std::size_t kTableBytes = std::size_t{32} << 20;
inline constexpr std::size_t kTablesAtOnce = 8;
/// A unit of effort is one record examined, some 50 ns.
inline constexpr std::size_t kEffortPerSlice = 2'048;
inline constexpr std::size_t kEffortPerRequest = std::size_t{1} << 26;

inline constexpr std::size_t kServices = 131'072;
inline constexpr std::size_t kServicesPerPort = 256;
inline constexpr std::size_t kSubscriptions = 262'144;
inline constexpr std::size_t kSubscriptionsPerPort = 128;

inline constexpr std::size_t kWaitingNotices = 65'536;
inline constexpr std::size_t kReportsPerTick = 64;
inline constexpr std::chrono::milliseconds kReportTick{2};

}  // namespace weft::sa::limits
