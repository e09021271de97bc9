#include "control/rig.hpp"

namespace weft::control_test {
namespace {

bool has_problem(ControlRig& rig, std::string_view text) {
  return holds(rig.ask("status")["problems"].dump(), text);
}

TEST(Rebalance, UnevenRoutesAreAProblemUntilTheOperatorHasThemMoved) {
  ControlRig rig{"clos:4:4:4:1"};
  // One host follows its leaf's own routes, and a restart without the option keeps those tables.
  const Guid leaf{0x0002'C902'0000'0000};
  Options lopsided;
  lopsided.routing.unprofiled_ports = {{leaf, PortNum{1}}};
  rig.start(lopsided);
  rig.sm->manager().reconfigure(std::make_shared<const Options>());
  rig.settle();
  EXPECT_EQ(rig.ask("rebalance")["paths_moved"], 0);
  rig.sm->manager().reconfigure(std::make_shared<const Options>(lopsided));
  rig.settle();
  EXPECT_GT(rig.ask("sweeps")["sweeps"].back()["paths_moved"], 0) << "a full pass counts them too";

  rig.start();
  rig.settle();
  ASSERT_TRUE(has_problem(rig, "weft rebalance"));
  const Json planned = rig.ask("rebalance", {}, {"dry-run"});
  EXPECT_GT(planned["paths_moved"], 0);
  EXPECT_EQ(planned["after"]["busiest_link"], planned["fresh"]["busiest_link"]);
  EXPECT_TRUE(has_problem(rig, "weft rebalance"));

  const Json done = rig.ask("rebalance");
  EXPECT_EQ(done["sweep"]["paths_moved"], planned["paths_moved"]) << done;
  EXPECT_EQ(done["sweep"]["lft_blocks"], planned["lft_blocks"]);
  rig.settle();
  EXPECT_FALSE(has_problem(rig, "weft rebalance"));
  EXPECT_TRUE(rig.sm->settles_within(5s)) << rig.sm->faults();
  EXPECT_EQ(rig.ask("rebalance")["paths_moved"], 0);
}

TEST(Rebalance, IsNotLostToARepairWheneverThatComes) {
  Options lopsided;
  lopsided.routing.unprofiled_ports = {{Guid{0x0002'C902'0000'0000}, PortNum{1}}};
  for (auto delay = 0us; delay <= 3ms; delay += 100us) {
    ControlRig rig{"clos:4:4:4:1"};
    rig.start(lopsided);
    rig.start();
    rig.settle();
    const auto cable = rig.fabric.between("sw0002", "sw0005");
    rig.fabric.clock().after(delay, [&] { rig.fabric.unplug(cable); });
    rig.fabric.run_for(1ms);
    const Json done = rig.ask("rebalance");
    ASSERT_FALSE(done.contains("error")) << done;
    rig.settle();
    const Json sweeps = rig.ask("sweeps")["sweeps"];
    const auto made_the_moves = [&](const Json& sweep) {
      return sweep["paths_moved"] >= done["paths_moved"];
    };
    EXPECT_TRUE(std::any_of(sweeps.begin(), sweeps.end(), made_the_moves)) << done << sweeps;
    EXPECT_FALSE(has_problem(rig, "weft rebalance")) << delay.count() << done;
  }
}

TEST(Rebalance, ACreditLoopIsAProblemWhileItLasts) {
  ControlRig rig{"torus:7:1"};
  Options options;
  options.routing.engines = {Engine::kMinhop};
  rig.start(options);
  EXPECT_TRUE(has_problem(rig, "credit loop of 7 links"));
  rig.sm->manager().reconfigure(std::make_shared<const Options>());
  rig.settle();
  EXPECT_FALSE(has_problem(rig, "credit loop"));
}

}  // namespace
}  // namespace weft::control_test
