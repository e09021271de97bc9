#include "weft/fabric/link_kind.hpp"

#include <algorithm>
#include <array>

#include "weft/base/text.hpp"
#include "weft/fabric/topology.hpp"

namespace weft {
namespace {

struct WidthCode {
  std::uint8_t width;
  std::uint8_t bit;
};

struct SpeedCode {
  std::string_view name;
  std::uint8_t bit;
  std::uint8_t extended_bit;
  std::uint8_t extended2_bit = 0;
};

// Narrowest first.
constexpr std::array<WidthCode, 5> kWidthCodes{{{1, 1}, {2, 16}, {4, 2}, {8, 4}, {12, 8}}};

// By `LinkKind::Speed`.
constexpr std::array<SpeedCode, 9> kSpeedCodes{{{"SDR", 1, 0},
                                                {"DDR", 2, 0},
                                                {"QDR", 4, 0},
                                                {"FDR10", 4, 0},
                                                {"FDR", 4, 1},
                                                {"EDR", 4, 2},
                                                {"HDR", 4, 4},
                                                {"NDR", 4, 8},
                                                {"XDR", 4, 8, 1}}};

std::uint8_t bits_up_to(std::uint8_t bit) {
  return static_cast<std::uint8_t>(bit == 0 ? 0 : 2 * bit - 1);
}

}  // namespace

std::optional<LinkKind> LinkKind::named(std::string_view name) {
  const std::size_t times = std::min(name.find('x'), name.find('X'));
  if (times == std::string_view::npos) return std::nullopt;
  const auto width = parse_unsigned(name.substr(0, times), 10);
  for (const WidthCode& code : kWidthCodes) {
    if (width != code.width) continue;
    for (std::size_t speed = 0; speed < kSpeedCodes.size(); ++speed) {
      if (equals_ignoring_case(name.substr(times + 1), kSpeedCodes[speed].name)) {
        return LinkKind{code.width, static_cast<Speed>(speed)};
      }
    }
  }
  return std::nullopt;
}

LinkKind LinkKind::from_masks(unsigned widths, unsigned speeds, unsigned extended_speeds,
                              unsigned extended_speeds2) {
  LinkKind best{1, Speed::kSdr};
  for (const WidthCode& code : kWidthCodes) {
    if ((widths & code.bit) != 0) best.width = code.width;
  }
  for (std::size_t index = 0; index < kSpeedCodes.size(); ++index) {
    const SpeedCode& code = kSpeedCodes[index];
    const auto speed = static_cast<Speed>(index);
    const unsigned allowed = code.extended2_bit != 0  ? extended_speeds2 & code.extended2_bit
                             : code.extended_bit != 0 ? extended_speeds & code.extended_bit
                                                      : speeds & code.bit;
    if (allowed != 0 && speed != Speed::kFdr10) best.speed = speed;
  }
  return best;
}

LinkKind LinkKind::of(const PortInfo& port) {
  return from_masks(port.get(PortInfo::kLinkWidthActive), port.get(PortInfo::kLinkSpeedActive),
                    port.get(PortInfo::kLinkSpeedExtActive),
                    port.get(PortInfo::kLinkSpeedExt2Active));
}

LinkKind LinkKind::of(const Port& port) {
  LinkKind kind = of(port.info);
  if (port.is_fdr10 && kind.speed == Speed::kQdr) kind.speed = Speed::kFdr10;
  return kind;
}

std::string LinkKind::name() const {
  return std::to_string(width).append(1, 'x').append(
      kSpeedCodes[static_cast<std::size_t>(speed)].name);
}

void LinkKind::write_to(PortInfo& port) const {
  std::uint8_t widths = kWidthCodes.front().bit;
  for (const WidthCode& code : kWidthCodes) {
    if (code.width != width) continue;
    widths |= code.bit;
    port.set(PortInfo::kLinkWidthActive, code.bit);
  }
  const SpeedCode& code = kSpeedCodes[static_cast<std::size_t>(speed)];
  port.set(PortInfo::kLinkWidthSupported, widths)
      .set(PortInfo::kLinkWidthEnabled, widths)
      .set(PortInfo::kLinkSpeedActive, code.bit)
      .set(PortInfo::kLinkSpeedSupported, bits_up_to(code.bit))
      .set(PortInfo::kLinkSpeedEnabled, bits_up_to(code.bit))
      .set(PortInfo::kLinkSpeedExtActive, code.extended_bit)
      .set(PortInfo::kLinkSpeedExtSupported, bits_up_to(code.extended_bit))
      .set(PortInfo::kLinkSpeedExtEnabled, bits_up_to(code.extended_bit))
      .set(PortInfo::kLinkSpeedExt2Active, code.extended2_bit)
      .set(PortInfo::kLinkSpeedExt2Supported, code.extended2_bit)
      .set(PortInfo::kLinkSpeedExt2Enabled, code.extended2_bit);
}

}  // namespace weft
