#include <gtest/gtest.h>
#include <infiniband/mad.h>

#include <cstring>
#include <numeric>

#include "weft/wire/dr_path.hpp"
#include "weft/wire/node_info.hpp"
#include "weft/wire/notice.hpp"
#include "weft/wire/port_info.hpp"
#include "weft/wire/qos_tables.hpp"
#include "weft/wire/sm_info.hpp"
#include "weft/wire/switch_info.hpp"

namespace weft {
namespace {

using Buffer = std::array<std::uint8_t, 256>;

struct Twin {
  Bits ours;
  MAD_FIELDS theirs;
};

// Writing a value, on zeros and on ones, must give the bytes that libibmad gives.
void expect_twins(std::initializer_list<Twin> twins) {
  for (const auto& [ours, theirs] : twins) {
    for (const std::uint64_t pattern : {0ULL, ~0ULL, 0x9123'4567'89AB'CDEDULL}) {
      for (const int background : {0x00, 0xFF}) {
        const std::uint64_t value = pattern >> (64 - ours.width);
        Buffer expected;
        expected.fill(static_cast<std::uint8_t>(background));
        Buffer written = expected;
        if (ours.width == 64) {
          mad_set_field64(expected.data(), 0, theirs, value);
        } else {
          mad_set_field(expected.data(), 0, theirs, static_cast<std::uint32_t>(value));
        }
        ours.write(written.data(), value);
        EXPECT_TRUE(written == expected) << mad_field_name(theirs) << " at bit " << ours.offset;
        EXPECT_EQ(ours.read(expected.data()), value) << mad_field_name(theirs);
      }
    }
  }
}

TEST(AgreesWithLibibmad, Mad) {
  expect_twins({
      {Mad::kBaseVersion, IB_MAD_BASEVER_F},
      {Mad::kClass, IB_MAD_MGMTCLASS_F},
      {Mad::kClassVersion, IB_MAD_CLASSVER_F},
      {Mad::kIsResponse, IB_MAD_RESPONSE_F},
      {Mad::kStatus, IB_MAD_STATUS_F},
      {Mad::kTransactionId, IB_MAD_TRID_F},
      {Mad::kAttribute, IB_MAD_ATTRID_F},
      {Mad::kModifier, IB_MAD_ATTRMOD_F},
      {Mad::kMKey, IB_MAD_MKEY_F},
      {Mad::kReturning, IB_DRSMP_DIRECTION_F},
      {Mad::kDirectedStatus, IB_DRSMP_STATUS_F},
      {Mad::kHopPointer, IB_DRSMP_HOPPTR_F},
      {Mad::kHopCount, IB_DRSMP_HOPCNT_F},
      {Mad::kDrSlid, IB_DRSMP_DRSLID_F},
      {Mad::kDrDlid, IB_DRSMP_DRDLID_F},
  });
}

TEST(AgreesWithLibibmad, NodeInfo) {
  expect_twins({
      {NodeInfo::kBaseVersion, IB_NODE_BASE_VERS_F},
      {NodeInfo::kClassVersion, IB_NODE_CLASS_VERS_F},
      {NodeInfo::kNodeType, IB_NODE_TYPE_F},
      {NodeInfo::kPortCount, IB_NODE_NPORTS_F},
      {NodeInfo::kSystemImageGuid, IB_NODE_SYSTEM_GUID_F},
      {NodeInfo::kNodeGuid, IB_NODE_GUID_F},
      {NodeInfo::kPortGuid, IB_NODE_PORT_GUID_F},
      {NodeInfo::kPartitionCap, IB_NODE_PARTITION_CAP_F},
      {NodeInfo::kDeviceId, IB_NODE_DEVID_F},
      {NodeInfo::kRevision, IB_NODE_REVISION_F},
      {NodeInfo::kLocalPort, IB_NODE_LOCAL_PORT_F},
      {NodeInfo::kVendorId, IB_NODE_VENDORID_F},
  });
}

TEST(AgreesWithLibibmad, SwitchInfo) {
  expect_twins({
      {SwitchInfo::kLinearFdbCap, IB_SW_LINEAR_FDB_CAP_F},
      {SwitchInfo::kRandomFdbCap, IB_SW_RANDOM_FDB_CAP_F},
      {SwitchInfo::kMulticastFdbCap, IB_SW_MCAST_FDB_CAP_F},
      {SwitchInfo::kLinearFdbTop, IB_SW_LINEAR_FDB_TOP_F},
      {SwitchInfo::kDefaultPort, IB_SW_DEF_PORT_F},
      {SwitchInfo::kDefaultMulticastPrimaryPort, IB_SW_DEF_MCAST_PRIM_F},
      {SwitchInfo::kDefaultMulticastNotPrimaryPort, IB_SW_DEF_MCAST_NOT_PRIM_F},
      {SwitchInfo::kLifeTime, IB_SW_LIFE_TIME_F},
      {SwitchInfo::kPortStateChange, IB_SW_STATE_CHANGE_F},
      {SwitchInfo::kOptimizedSlToVl, IB_SW_OPT_SLTOVL_MAPPING_F},
      {SwitchInfo::kLidsPerPort, IB_SW_LIDS_PER_PORT_F},
      {SwitchInfo::kPartitionEnforcementCap, IB_SW_PARTITION_ENFORCE_CAP_F},
      {SwitchInfo::kInboundEnforcementCap, IB_SW_PARTITION_ENF_INB_F},
      {SwitchInfo::kOutboundEnforcementCap, IB_SW_PARTITION_ENF_OUTB_F},
      {SwitchInfo::kFilterRawInboundCap, IB_SW_FILTER_RAW_INB_F},
      {SwitchInfo::kFilterRawOutboundCap, IB_SW_FILTER_RAW_OUTB_F},
      {SwitchInfo::kEnhancedPort0, IB_SW_ENHANCED_PORT0_F},
      {SwitchInfo::kMulticastFdbTop, IB_SW_MCAST_FDB_TOP_F},
  });
}

TEST(AgreesWithLibibmad, PortInfo) {
  expect_twins({
      {PortInfo::kMKey, IB_PORT_MKEY_F},
      {PortInfo::kGidPrefix, IB_PORT_GID_PREFIX_F},
      {PortInfo::kLid, IB_PORT_LID_F},
      {PortInfo::kMasterSmLid, IB_PORT_SMLID_F},
      {PortInfo::kCapabilityMask, IB_PORT_CAPMASK_F},
      {PortInfo::kDiagCode, IB_PORT_DIAG_F},
      {PortInfo::kMKeyLeasePeriod, IB_PORT_MKEY_LEASE_F},
      {PortInfo::kLocalPort, IB_PORT_LOCAL_PORT_F},
      {PortInfo::kLinkWidthEnabled, IB_PORT_LINK_WIDTH_ENABLED_F},
      {PortInfo::kLinkWidthSupported, IB_PORT_LINK_WIDTH_SUPPORTED_F},
      {PortInfo::kLinkWidthActive, IB_PORT_LINK_WIDTH_ACTIVE_F},
      {PortInfo::kLinkSpeedSupported, IB_PORT_LINK_SPEED_SUPPORTED_F},
      {PortInfo::kState, IB_PORT_STATE_F},
      {PortInfo::kPhysicalState, IB_PORT_PHYS_STATE_F},
      {PortInfo::kLinkDownDefaultState, IB_PORT_LINK_DOWN_DEF_F},
      {PortInfo::kMKeyProtection, IB_PORT_MKEY_PROT_BITS_F},
      {PortInfo::kLmc, IB_PORT_LMC_F},
      {PortInfo::kLinkSpeedActive, IB_PORT_LINK_SPEED_ACTIVE_F},
      {PortInfo::kLinkSpeedEnabled, IB_PORT_LINK_SPEED_ENABLED_F},
      {PortInfo::kNeighborMtu, IB_PORT_NEIGHBOR_MTU_F},
      {PortInfo::kMasterSmSl, IB_PORT_SMSL_F},
      {PortInfo::kVlCap, IB_PORT_VL_CAP_F},
      {PortInfo::kInitType, IB_PORT_INIT_TYPE_F},
      {PortInfo::kVlHighLimit, IB_PORT_VL_HIGH_LIMIT_F},
      {PortInfo::kVlArbitrationHighCap, IB_PORT_VL_ARBITRATION_HIGH_CAP_F},
      {PortInfo::kVlArbitrationLowCap, IB_PORT_VL_ARBITRATION_LOW_CAP_F},
      {PortInfo::kInitTypeReply, IB_PORT_INIT_TYPE_REPLY_F},
      {PortInfo::kMtuCap, IB_PORT_MTU_CAP_F},
      {PortInfo::kVlStallCount, IB_PORT_VL_STALL_COUNT_F},
      {PortInfo::kHoqLife, IB_PORT_HOQ_LIFE_F},
      {PortInfo::kOperationalVls, IB_PORT_OPER_VLS_F},
      {PortInfo::kEnforceInbound, IB_PORT_PART_EN_INB_F},
      {PortInfo::kEnforceOutbound, IB_PORT_PART_EN_OUTB_F},
      {PortInfo::kFilterRawInbound, IB_PORT_FILTER_RAW_INB_F},
      {PortInfo::kFilterRawOutbound, IB_PORT_FILTER_RAW_OUTB_F},
      {PortInfo::kMKeyViolations, IB_PORT_MKEY_VIOL_F},
      {PortInfo::kPKeyViolations, IB_PORT_PKEY_VIOL_F},
      {PortInfo::kQKeyViolations, IB_PORT_QKEY_VIOL_F},
      {PortInfo::kGuidCap, IB_PORT_GUID_CAP_F},
      {PortInfo::kClientReregister, IB_PORT_CLIENT_REREG_F},
      {PortInfo::kSubnetTimeout, IB_PORT_SUBN_TIMEOUT_F},
      {PortInfo::kResponseTime, IB_PORT_RESP_TIME_VAL_F},
      {PortInfo::kPhysicalErrorThreshold, IB_PORT_LOCAL_PHYS_ERR_F},
      {PortInfo::kOverrunThreshold, IB_PORT_OVERRUN_ERR_F},
      {PortInfo::kMaxCreditHint, IB_PORT_MAX_CREDIT_HINT_F},
      {PortInfo::kLinkRoundTripLatency, IB_PORT_LINK_ROUND_TRIP_F},
      {PortInfo::kCapabilityMask2, IB_PORT_CAPMASK2_F},
      {PortInfo::kLinkSpeedExtActive, IB_PORT_LINK_SPEED_EXT_ACTIVE_F},
      {PortInfo::kLinkSpeedExtSupported, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F},
      {PortInfo::kLinkSpeedExtEnabled, IB_PORT_LINK_SPEED_EXT_ENABLED_F},
  });
}

TEST(AgreesWithLibibmad, SmInfo) {
  expect_twins({
      {SmInfo::kGuid, IB_SMINFO_GUID_F},
      {SmInfo::kSmKey, IB_SMINFO_KEY_F},
      {SmInfo::kActivityCount, IB_SMINFO_ACT_F},
      {SmInfo::kPriority, IB_SMINFO_PRIO_F},
      {SmInfo::kState, IB_SMINFO_STATE_F},
  });
}

TEST(AgreesWithLibibmad, Notice) {
  expect_twins({
      {Notice::kIsGeneric, IB_NOTICE_IS_GENERIC_F},
      {Notice::kType, IB_NOTICE_TYPE_F},
      {Notice::kProducer, IB_NOTICE_PRODUCER_F},
      {Notice::kTrapNumber, IB_NOTICE_TRAP_NUMBER_F},
      {Notice::kIssuerLid, IB_NOTICE_ISSUER_LID_F},
      {Notice::kToggle, IB_NOTICE_TOGGLE_F},
      {Notice::kCount, IB_NOTICE_COUNT_F},
      {Notice::kChangedSwitchLid, IB_NOTICE_DATA_LID_F},
      {Notice::kSubjectLid, IB_NOTICE_DATA_144_LID_F},
      {Notice::kNewCapabilityMask, IB_NOTICE_DATA_144_CAPMASK_F},
  });
}

TEST(AgreesWithLibibmad, MethodAndSmpAreas) {
  Mad mad;
  std::iota(mad.bytes.begin(), mad.bytes.end(), std::uint8_t{0});
  for (const auto& [area, field] : {std::pair{mad.initial_path(), IB_DRSMP_PATH_F},
                                    std::pair{mad.return_path(), IB_DRSMP_RPATH_F}}) {
    SmpData theirs{};
    mad_get_array(mad.bytes.data(), 0, field, theirs.data());
    EXPECT_EQ(std::memcmp(theirs.data(), area.data(), theirs.size()), 0) << field;
  }
  EXPECT_EQ(mad.smp_data().front(), IB_SMP_DATA_OFFS);
  mad.set(Mad::kMethod, Method::kGetTableResponse);
  EXPECT_EQ(mad_get_field(mad.bytes.data(), 0, IB_MAD_METHOD_F), IB_MAD_METHOD_GET_TABLE);
  EXPECT_EQ(mad_get_field(mad.bytes.data(), 0, IB_MAD_RESPONSE_F), 1U);
  EXPECT_EQ(mad.get(Mad::kTransactionIdLow),
            mad_get_field64(mad.bytes.data(), 0, IB_MAD_TRID_F) & 0xFFFF'FFFF);
}

// libibmad has no fields for these tables, but it prints them.
TEST(AgreesWithLibibmad, LaneTables) {
  std::array<char, 1024> text{};
  SlToVlTable lanes;
  lanes.set(SlToVlTable::lane_of(0), 3).set(SlToVlTable::lane_of(1), 12);
  mad_dump_sltovl(text.data(), text.size(), lanes.bytes.data(), SlToVlTable::kSize);
  EXPECT_TRUE(std::string_view{text.data()}.starts_with("| 3|12| 0|")) << text.data();

  VlArbitrationBlock block;
  block.set(VlArbitrationBlock::lane_of(1), 5).set(VlArbitrationBlock::weight_of(1), 0xC4);
  mad_dump_vlarbitration(text.data(), text.size(), block.bytes.data(), 4);
  EXPECT_STREQ(text.data(), "\nVL    : |0x0 |0x5 |\nWEIGHT: |0x0 |0xC4|\n");
}

// Nor for most traps' details. These are byte offsets into them.
TEST(Notice, TrapDetailsLieWhereTheSpecificationPutsThem) {
  const auto detail_byte = [](Bits field) { return field.offset / 8 - 10; };
  EXPECT_EQ(detail_byte(Notice::kSubjectPort), 4U);
  EXPECT_EQ(detail_byte(Notice::kOtherLocalChanges), 5U);
  EXPECT_EQ(detail_byte(Notice::kChangeFlags), 10U);
  EXPECT_EQ(detail_byte(Notice::kSubjectGidPrefix), 6U);
  EXPECT_EQ(detail_byte(Notice::kSubjectGuid), 14U);
  EXPECT_EQ(detail_byte(Notice::kOffendingMKey), 14U);
}

TEST(DrPath, EndsAtSixtyThreeHops) {
  DrPath path = *DrPath{}.through(PortNum{1})->through(PortNum{17});
  EXPECT_EQ(path.to_string(), "0,1,17");
  while (const auto longer = path.through(PortNum{2})) path = *longer;
  EXPECT_EQ(path.exits().size(), 63U);
}

}  // namespace
}  // namespace weft
