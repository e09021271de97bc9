// libibumad under `weftsim run` sees what it would see from Linux.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <infiniband/umad.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <cstring>

#include "weft/wire/port_info.hpp"

namespace weft {
namespace {

class Preload : public testing::Test {
 protected:
  ~Preload() override { umad_close_port(fd); }

  int send(int agent, std::span<const std::uint8_t> mad, int lid, int timeout_ms, int retries = 0) {
    std::vector<std::uint8_t> packet(umad_size());
    packet.insert(packet.end(), mad.begin(), mad.end());
    umad_set_addr(packet.data(), lid, mad[1] == 3 ? 1 : 0, 0, 0);
    return umad_send(fd, agent, packet.data(), static_cast<int>(mad.size()), timeout_ms, retries);
  }

  int receive(int room = 256) {
    length = room;
    buffer.assign(umad_size() + room, 0);
    return umad_recv(fd, buffer.data(), &length, 10'000);
  }

  Mad received() const { return Mad::from(std::span{buffer}.subspan(umad_size())); }

  static Mad get(AttributeId attribute, std::initializer_list<std::uint8_t> path) {
    Mad mad;
    mad.set(Mad::kBaseVersion, 1)
        .set(Mad::kClass, MadClass::kDirectedSmp)
        .set(Mad::kClassVersion, 1);
    mad.set(Mad::kMethod, Method::kGet).set(Mad::kAttribute, attribute).set(Mad::kTransactionId, 7);
    mad.set(Mad::kDrSlid, kPermissiveLid).set(Mad::kDrDlid, kPermissiveLid);
    std::copy(path.begin(), path.end(), mad.initial_path().begin() + 1);
    return mad.set(Mad::kHopCount, static_cast<std::uint8_t>(path.size()));
  }

  int fd = umad_open_port(nullptr, 0);
  int smp = umad_register(fd, 0x81, 1, 0, nullptr);
  std::vector<std::uint8_t> buffer;
  int length = 0;
};

TEST_F(Preload, AnswersWakeEpollAndCarryTheAgentsTransactionId) {
  const int poller = epoll_create1(0);
  epoll_event event{.events = EPOLLIN};
  ASSERT_EQ(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), 0);
  EXPECT_EQ(epoll_wait(poller, &event, 1, 0), 0);
  ASSERT_EQ(send(smp, get(AttributeId::kNodeInfo, {1}).bytes, 0xFFFF, 10'000), 0);
  EXPECT_EQ(epoll_wait(poller, &event, 1, 10'000), 1);
  EXPECT_EQ(receive(255), -EINVAL);
  EXPECT_EQ(receive(), smp);
  EXPECT_EQ(received().get(Mad::kTransactionIdLow), 7);
  EXPECT_NE(received().get(Mad::kTransactionId), 7);
  EXPECT_EQ(umad_recv(fd, buffer.data(), &length, 0), -EAGAIN);
  close(poller);
}

TEST_F(Preload, ABurstKeepsItsOrderAndStaysReadableToTheLastMad) {
  constexpr std::uint32_t kCount = 1500;
  for (std::uint32_t number = 1; number <= kCount; ++number) {
    const Mad mad = get(AttributeId::kNodeInfo, {}).set(Mad::kTransactionIdLow, number);
    ASSERT_EQ(send(smp, mad.bytes, 0xFFFF, 600'000), 0);
  }
  for (std::uint32_t number = 1; number <= kCount; ++number) {
    ASSERT_EQ(receive(), smp);
    ASSERT_EQ(received().get(Mad::kTransactionIdLow), number);
  }
  EXPECT_EQ(umad_poll(fd, 0), -ETIMEDOUT);
}

TEST_F(Preload, BadWritesFailAtOnceAndATimeoutReturnsTheHeader) {
  const Mad nowhere = get(AttributeId::kNodeInfo, {1, 99});
  ASSERT_EQ(send(smp, nowhere.bytes, 0xFFFF, 600'000), 0);
  EXPECT_EQ(send(smp, nowhere.bytes, 0xFFFF, 10), -EIO);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(send(smp, get(AttributeId::kNodeInfo, {2}).bytes, 0xFFFF, 10), -EIO);
  EXPECT_EQ(send(smp + 1, nowhere.bytes, 0xFFFF, 10), -EIO);
  ASSERT_EQ(send(smp, Mad{nowhere}.set(Mad::kTransactionId, 8).bytes, 0xFFFF, 5, 2), 0);
  EXPECT_EQ(receive(), smp);
  EXPECT_EQ(umad_status(buffer.data()), ETIMEDOUT);
  EXPECT_EQ(length, Mad::kHeaderSize);
}

TEST_F(Preload, AMethodHasOneOwnerAndALongMessageWaitsForRoom) {
  ASSERT_EQ(send(smp, get(AttributeId::kPortInfo, {}).bytes, 0xFFFF, 10'000), 0);
  ASSERT_EQ(receive(), smp);
  PortInfo info = PortInfo::from(received().smp_data());
  info.set(PortInfo::kLid, Lid{9}).set(PortInfo::kMasterSmLid, Lid{9});
  Mad set = get(AttributeId::kPortInfo, {}).set(Mad::kMethod, Method::kSet);
  std::memcpy(set.smp_data().data(), info.bytes.data(), info.kSize);
  ASSERT_EQ(send(smp, set.bytes, 0xFFFF, 10'000), 0);
  ASSERT_EQ(receive(), smp);

  std::array<long, 16 / sizeof(long)> get_multi{1L << 0x14};
  const int sa = umad_register(fd, 3, 2, 1, get_multi.data());
  ASSERT_GE(sa, 0);
  EXPECT_EQ(umad_register(fd, 3, 2, 1, get_multi.data()), -EPERM);
  std::vector<std::uint8_t> message{1, 3, 2, 0x14};
  message.resize(1'000'000, 1);
  ASSERT_EQ(send(sa, message, 9, 0), 0);
  EXPECT_EQ(receive(), -ENOSPC);
  EXPECT_EQ(length, message.size());
  EXPECT_EQ(receive(length), sa);
  EXPECT_EQ(buffer.back(), 1);
}

TEST_F(Preload, IssmHasOneHolderAndShowsInSysfs) {
  const auto is_sm = [] {
    umad_port_t port{};
    EXPECT_EQ(umad_get_port(nullptr, 0, &port), 0);
    umad_release_port(&port);
    return (be32toh(port.capmask) & capability::kIsSm) != 0;
  };
  std::array<char, 256> path{};
  ASSERT_EQ(umad_get_issm_path(nullptr, 0, path.data(), path.size()), 0);
  const int holder = open(path.data(), O_RDWR);
  EXPECT_TRUE(is_sm());
  EXPECT_EQ(open(path.data(), O_RDWR | O_NONBLOCK), -1);
  EXPECT_EQ(errno, EAGAIN);
  close(holder);
  EXPECT_FALSE(is_sm());
}

}  // namespace
}  // namespace weft
