#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "harness/places.hpp"
#include "weft/base/text_file.hpp"
#include "weft/config/configuration.hpp"
#include "weft/config/partitions.hpp"
#include "weft/config/reference.hpp"
#include "weft/config/routing_files.hpp"
#include "weft/config/site_review.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "\"" << part << "\" is not in: " << text;
}

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "" : result.error().message;
}

std::string notices_of(const Configuration& configuration) {
  std::string all;
  for (const std::string& notice : configuration.notices) all += notice + "\n";
  return all;
}

class Configuring : public testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& content) {
    EXPECT_TRUE(folder_->write(name, content));
    return folder_->path_of(name);
  }

  Result<Configuration> load(const std::string& text, std::vector<std::string> flags = {}) {
    flags.insert(flags.end(), {"-F", write("sm.conf", text)});
    const auto command_line = parse_command_line(flags);
    return command_line ? load_configuration(*command_line, places_) : command_line.error();
  }

  Result<Configuration> reload(const Configuration& running, const std::string& text) {
    write("sm.conf", text);
    return reload_configuration(running, places_);
  }

  std::unique_ptr<harness::ScratchFolder> folder_ = *harness::ScratchFolder::create();
  Places places_{
      {folder_->path_of("opensm"), folder_->path_of("rdma")}, folder_->path_of("cache"), "dumps"};
};

TEST_F(Configuring, FlagsTakeEveryFormThatOpenSmsDoAndOverrideTheFile) {
  const auto loaded =
      load("sm_priority 2\nlmc 1\nlog_flags 0x01\nsweep_interval 010\n",
           {"-prio", "5", "-g", "0002c90300a10011", "-oQe", "--maxsmps=8", "-t50", "-v", "-v", "-R",
            "ftree,updn,no_fallback", "--subnet_prefix", "fec0000000000000", "-Z", "in", "-d0"});
  ASSERT_EQ(error_of(loaded), "");
  const Options& options = *loaded->options;
  EXPECT_EQ(options.election.priority, 5);
  EXPECT_EQ(options.lids.lmc, 1);
  EXPECT_EQ(options.sweep.interval, 8s);
  EXPECT_EQ(options.smp.max_wire_smps, 8U);
  EXPECT_EQ(options.smp.timeout, 50ms);
  EXPECT_EQ(options.ports.subnet_prefix, 0xFEC0'0000'0000'0000);
  EXPECT_EQ(options.routing.engines, (std::vector{Engine::kFtree, Engine::kUpdn}));
  EXPECT_TRUE(options.routing.no_fallback && options.qos && options.election.ignore_other_sm);
  EXPECT_TRUE(options.ports.enforce_inbound && !options.ports.enforce_outbound);
  EXPECT_TRUE(loaded->command_line.once && !loaded->process.log.append);
  EXPECT_EQ(loaded->process.guid, Guid{0x0002'c903'00a1'0011});
  EXPECT_EQ(loaded->process.log.flags, 0x07);
  EXPECT_EQ(loaded->process.dump_folder, "dumps");
}

TEST_F(Configuring, BadInputIsNamedWithItsPlaceAndNoSecret) {
  const std::pair<std::vector<std::string>, const char*> flags[] = {
      {{"-p", "16"}, "-p/--priority must be 0 to 15"},
      {{"-l"}, "-l needs a value"},
      {{"--frobnicate"}, "--frobnicate is not a flag"},
      {{"-o", "stray"}, "\"stray\" belongs to no flag"},
      {{"-k", "5ec2e7x"}, "--smkey must be"}};
  for (const auto& [words, expected] : flags) {
    EXPECT_TRUE(mentions(error_of(parse_command_line(words)), expected));
    EXPECT_FALSE(mentions(error_of(parse_command_line(words)), "5ec2e7"));
  }
  const std::pair<const char*, const char*> lines[] = {
      {"m_kye 0x5ec2e7", "sm.conf:2: unknown key m_kye"},
      {"partiton_config_file /site/partitions", "the nearest is partition_config_file"},
      {"m_key 0x5ec2e7z", "sm.conf:2: m_key must be"},
      {"m_key=0x5ec2e7", "sm.conf:2: expected a key, then"},
      {"*sm_key 0x5ec2e7", "sm.conf:2: expected a key, then"},
      {"sm_key", "sm.conf:2: sm_key has no value"},
      {"m_key_protection_level 4", "must be 0 to 3"},
      {"guid mlx5_0", "sm.conf:2: guid must be"},
      {"Default=0x7fff : ALL=full;", "is this an opensm.conf?"},
      {"cc_key 0x5ec2e7\ncongestion_control TRUE", "sm.conf:2: cc_key is a security setting"},
      {"vs_key_enable 2", "vs_key_enable is a security setting"},
      {"future_class_key_enable 2", "looks like a security setting"},
      {"partition_config_file /nonexistent/partitions.conf", "cannot read"}};
  for (const auto& [line, expected] : lines) {
    const std::string error = error_of(load(fmt::format("# site\n{}\n", line)));
    EXPECT_TRUE(mentions(error, expected));
    EXPECT_FALSE(mentions(error, "5ec2e7"));
  }
  EXPECT_TRUE(mentions(error_of(load_configuration({.config_file = "/nonexistent"}, places_)),
                       "cannot read"));
}

TEST_F(Configuring, ASlipThatOpensNothingIsNamedAndPassedOver) {
  const std::pair<std::string, const char*> lines[] = {
      {"sm_priorty 3", "sm.conf:2: unknown key sm_priorty; the nearest is sm_priority"},
      {"metrics_ports some", "must be none, bad, uplinks, switches or all"},
      {"lmc 8", "sm.conf:2: lmc must be 0 to 7, not \"8\"; it stays 0"},
      {"force_link_speed_ext 16", "must be 0 to 15, 30 or 31"},
      {"qos maybe", "sm.conf:2: qos must be TRUE or FALSE"},
      {"lmc", "sm.conf:2: lmc has no value"},
      {"lmc=2", "sm.conf:2: expected a key, then"},
      {"[general]", "sm.conf:2: expected a key, then"},
      {"part_enforce sideways", "it stays both"},
      {"routing_engine ftre", "sm.conf:2: no routing engine is called"},
      {"routing_engine file\nlfts_file /nonexistent", "auto takes the place of the file engine"},
      {"qos_sl2vl 0,99", "sm.conf:2: qos_sl2vl"},
      {"metrics_listen 70000", "sm.conf:2: metrics_listen must be"},
      {"cc_key 0x5ec2e7", "Not applied, because Weft lacks what they ask for: cc_key"},
      {"vs_key_enable 1", "Not applied"},
      {"guid 0x11, 0x12", "takes the first, 0x0000000000000011"},
      {"node_name_map_name /nonexistent/names", "/nonexistent/names: cannot read"},
      {"node_name_map_name " + write("names", "0x1 a\nTBD \"on order\"\n"), "names:2: expected"},
      {"qos TRUE\nqos_policy_file " + write("qos", "# no rules yet\n"), "without a QoS policy"},
      {"qos TRUE\nqos_policy_file /nonexistent", "without a QoS policy"}};
  for (const auto& [line, expected] : lines) {
    const auto loaded = load(fmt::format("sm_priority 7\n{}\n", line));
    ASSERT_EQ(error_of(loaded), "") << line;
    EXPECT_TRUE(mentions(notices_of(*loaded), expected));
    EXPECT_FALSE(mentions(notices_of(*loaded), "5ec2e7"));
    EXPECT_EQ(loaded->options->election.priority, 7);
    EXPECT_TRUE(loaded->options->ports.enforce_inbound);
    EXPECT_EQ(loaded->options->routing.engines, std::vector{Engine::kAuto});
  }
  EXPECT_TRUE(mentions(error_of(load("", {"-R", "ftre"})), "no routing engine is called"));
  EXPECT_EQ(notices_of(*load("m_key 0\nm_key_lookup FALSE\n; m_key 5\n")), "");
}

TEST_F(Configuring, ASlipInAnEditLeavesWhatIsInForce) {
  const std::string files =
      fmt::format("partition_config_file {}\nqos TRUE\nqos_policy_file {}\n",
                  write("partitions", "Default=0x7fff, ipoib, colour=red : ALL=full;\n"),
                  write("qos", "qos-ulps\ndefault : 1\nend-qos-ulps\n"));
  const Configuration running = *load(files + "max_op_vls 2\nrouting_engine updn\n");
  write("partitions", "a=1 : ALL;\nDefault=0x7fff, ipoib, colour=red : ALL=full;\n");
  const auto next = reload(running, files + "max_op_vls 8\nrouting_engine updm\nsm_sl 1\n");
  ASSERT_EQ(error_of(next), "");
  EXPECT_EQ(next->options->ports.max_op_vls, 2);
  EXPECT_EQ(next->options->routing.engines, std::vector{Engine::kUpdn});
  EXPECT_EQ(next->options->ports.sm_sl, 1);
  EXPECT_EQ(next->options->partitions->partitions.size(), 2U);

  write("qos", "qos-ulps\ndefault : 1\n");
  EXPECT_TRUE(mentions(error_of(reload(running, files)), "qos:1: the file ends before"));
  write("partitions", "Default=0x7fff, ipoib : ALL=fulll;\n");
  EXPECT_TRUE(mentions(error_of(reload(running, files)), "partitions:1: membership must be"));
}

TEST_F(Configuring, LongFlagsMayBeJoinedEitherWay) {
  const auto flags =
      parse_command_line({"--pid_file", "-log-file", "--log-file=x", "-port_shifting"});
  ASSERT_EQ(error_of(flags), "");
  EXPECT_EQ(flags->pid_file, "-log-file");
  ASSERT_EQ(flags->assignments.size(), 2U);
  EXPECT_EQ(flags->assignments[0].value, "x");
}

TEST_F(Configuring, AReviewNamesWhatIsLostAndWhatIsSlow) {
  const Configuration site = *load(
      "routing_engine ar_updn\nvirt_enabled 2\nsharp_enabled 1\nmax_wire_smps 4\nqos_max_vls 2\n");
  const SiteReview review = review_site(site);
  ASSERT_EQ(review.losses.size(), 2U);
  EXPECT_TRUE(mentions(review.losses[0], "Adaptive routing (routing_engine ar_updn): updn"));
  EXPECT_TRUE(mentions(review.losses[1], "virtual ports"));
  ASSERT_EQ(review.slow.size(), 1U);
  EXPECT_TRUE(mentions(review.slow[0], "max_wire_smps 4"));
  EXPECT_EQ(site.keys.front().verdict, "replaced");
  EXPECT_EQ(site.keys.back().verdict, "unapplied");
  const SiteReview plain = review_site(*load(""));
  EXPECT_TRUE(plain.losses.empty() && plain.slow.empty());
}

TEST_F(Configuring, AnyStockPathMayBeNamedUnlessAnotherHoldsTheFile) {
  const std::vector<std::string> shipped = Places{}.stock_folders;
  EXPECT_EQ(std::count(shipped.begin(), shipped.end(), "/etc/ofed"), 1);
  for (const char* name : {"rdma//partitions.conf", "osm-partitions.conf"}) {
    EXPECT_EQ(error_of(load("", {"-P", folder_->path_of(name)})), "");
  }
  write("opensm/partitions.conf", "Default=0x7fff : ALL;\n");
  EXPECT_TRUE(mentions(error_of(load("", {"-P", folder_->path_of("rdma/partitions.conf")})),
                       "opensm/partitions.conf exists"));
}

TEST_F(Configuring, AFileReadsAlikeHoweverItWasSavedAndSaysWhatItIgnores) {
  const auto loaded = load(
      "\xEF\xBB\xBF\x1B[1;32mqos\x1B[0m\xC2\xA0yes\r\n\r\n\tSM_Priority\t7 # ours\r\nreassign_lids "
      "True\r\nlog_prefix \"a "
      "b\"\r\n"
      "m_key 0x5ec2e7\r\nenable_quirks TRUE\r\nsa_db_dump TRUE\r\nsa_db_dump "
      "FALSE\r\nuse_ucast_cache "
      "TRUE\r\n"
      "ar_mode 3\r\nhbf_seed 0\r\nwarp_drive_level 9\r\nmetrics_listen 9100\r\nroot_guid_file "
      "/nonexistent");
  ASSERT_EQ(error_of(loaded), "");
  EXPECT_TRUE(loaded->options->qos && loaded->options->lids.reassign_lids);
  EXPECT_EQ(loaded->options->election.priority, 7);
  EXPECT_EQ(loaded->process.log.prefix, "a b");
  EXPECT_EQ(loaded->process.metrics_listen, "127.0.0.1:9100");
  for (const char* part : {": enable_quirks\n", ": use_ucast_cache\n", ": ar_mode\n",
                           "sm.conf:13: unknown key warp", "/nonexistent: cannot read"}) {
    EXPECT_TRUE(mentions(notices_of(*loaded), part));
  }
  for (const KeyReport& key : loaded->keys) EXPECT_FALSE(mentions(key.assignment.value, "5ec2e7"));
}

TEST_F(Configuring, AWrittenConfigurationReadsBackTheSameAndInSilence) {
  const CommandLine flags =
      *parse_command_line({"-p", "9", "-k", "abc", "-R", "updn", "-O", write("order", "0x1 2\n")});
  const std::string text = *configuration_text(flags, places_);
  const auto loaded = load(text);
  ASSERT_EQ(error_of(loaded), "");
  EXPECT_EQ(notices_of(*loaded), "");
  EXPECT_EQ(loaded->options->keys.sm_key, SecretKey{0xABC});
  EXPECT_EQ(loaded->options->routing.port_search_order.size(), 1U);
  EXPECT_EQ(*configuration_text(loaded->command_line, places_), text);
}

TEST_F(Configuring, AReloadSwapsWhatItCanAndNamesTheRest) {
  const Configuration running =
      *load("lmc 1\nsm_priority 1\nsweep_interval 5\nsm_sl 2\n", {"-p", "9", "-s", "0"});
  const auto next =
      reload(running, "lmc 2\nsm_priority 1\nsweep_interval 6\nrouting_engine updn\n");
  ASSERT_EQ(error_of(next), "");
  EXPECT_EQ(next->options->lids.lmc, 1);
  EXPECT_EQ(next->options->election.priority, 9);
  EXPECT_EQ(next->options->sweep.interval, 6s);
  EXPECT_EQ(next->options->ports.sm_sl, 0);
  EXPECT_EQ(next->options->routing.engines, std::vector{Engine::kUpdn});
  EXPECT_TRUE(mentions(notices_of(*next), "wait for a restart: lmc\n"));
  EXPECT_EQ(reload_configuration(*next, places_)->options->sweep.interval, 6s);
}

TEST_F(Configuring, OnlyAStockPartitionsFileThatWasNeverThereOpensTheFabric) {
  const Configuration open = *load("");
  EXPECT_EQ(open.options->partitions, nullptr);
  EXPECT_FALSE(load("", {"-P", folder_->path_of("opensm/partitons.conf")}));
  for (const char* unusable : {"", "# none yet\n", "Default=0x7fff : ALL"}) {
    write("rdma/partitions.conf", unusable);
    EXPECT_TRUE(mentions(error_of(load("")), "rdma/partitions.conf"));
    EXPECT_FALSE(reload(open, ""));
  }
  const std::string path = write("rdma/partitions.conf", "Default=0x7fff : ALL, SELF=full;\n");
  const Configuration closed = *reload(open, "");
  EXPECT_NE(closed.options->partitions, nullptr);
  ASSERT_TRUE(remember_partitions_file(closed.partitions_file, places_));
  unlink(path.c_str());
  EXPECT_TRUE(mentions(error_of(reload(closed, "")), "partitions were in use"));
  EXPECT_TRUE(mentions(error_of(load("")), "partitions were in use"));
}

TEST_F(Configuring, ALeftoverPartitionsFileDoesNotStandInForTheOneInUse) {
  const std::string path = write("opensm/partitions.conf", "Default=0x7fff : ALL, SELF=full;\n");
  write("rdma/partitions.conf", "Default=0x7fff : ALL=full;\n");
  const Configuration closed = *load("");
  ASSERT_EQ(closed.partitions_file, path);
  ASSERT_TRUE(remember_partitions_file(path, places_));
  unlink(path.c_str());
  EXPECT_TRUE(mentions(error_of(reload(closed, "")), "would now come from"));
  EXPECT_TRUE(mentions(error_of(load("")), "would now come from"));
}

TEST_F(Configuring, AKeyThatEveryPortHasHeldCannotBecomeTheSeed) {
  const Configuration shared = *load("m_key 0x1234\n");
  EXPECT_TRUE(mentions(error_of(reload(shared, "m_key 0x1234\nm_key_per_port TRUE\n")),
                       "every port's key"));
  EXPECT_TRUE(reload(shared, "m_key 0x5678\nm_key_per_port TRUE\n"));
}

TEST_F(Configuring, AKeyThatAPortHasHeldCannotBecomeTheSeedAtARestart) {
  const std::string text = "m_key 0x1234\nm_key_per_port TRUE\n";
  // A port's key, and a shared key on its way to the ports.
  for (const std::string entry : {"0x0002c90300000011", "0xffffffffffffff40"}) {
    write("cache/guid2mkey", "0x21 0x99\n\n" + entry + " 0x0000000000001234\n\n");
    EXPECT_TRUE(mentions(error_of(load(text)), "every port's key"));
    EXPECT_EQ(error_of(load("m_key 0x5678\nm_key_per_port TRUE\n")), "");
  }
  write("cache/guid2mkey", "0x21 0x99\n\n0xffffffffffffff80 0x0000000000001234\n\n");
  EXPECT_EQ(error_of(load(text)), "") << "the seed itself, noted before a crash";
}

TEST_F(Configuring, AnEmptiedFileDoesNotDropThePartitionsThatItNamed) {
  const std::string path = write("tenants", "Default=0x7fff : ALL=limited, SELF=full;\n");
  const Configuration closed = *load("partition_config_file " + path + "\n");
  ASSERT_TRUE(remember_partitions_file(closed.partitions_file, places_));
  for (const std::string& error : {error_of(load("")), error_of(reload(closed, ""))}) {
    EXPECT_TRUE(mentions(error, "partitions were in use from " + path));
    EXPECT_TRUE(mentions(error, "ALL=full"));
  }
  EXPECT_EQ(error_of(load("", {"--observe"})), "");
  const std::string open = write("rdma/partitions.conf", "Default=0x7fff : ALL=full;\n");
  EXPECT_TRUE(mentions(error_of(load("")), "would now come from"));
  EXPECT_TRUE(mentions(error_of(reload(closed, "")), "would now come from"));
  EXPECT_EQ(error_of(load("partition_config_file " + open + "\n")), "");
}

TEST_F(Configuring, AGuardEndsOnlyWhenTheFileSaysSo) {
  const std::pair<std::string, std::string> guards[] = {
      {"m_key 0x5ec2e7", "m_key 0x0000000000000000"},
      {"m_key_protection_level 2", "m_key_protection_level 0"},
      {"m_key_per_port TRUE", "m_key_per_port FALSE"},
      {"sm_key 0x5ec2e7", "sm_key 0x0000000000000001"},
      {"sa_key 0x5ec2e7", "sa_key 0x0000000000000001"},
      {"allowed_sm_guids 0x11", "allowed_sm_guids (null)"},
      {"sa_enhanced_trust_model TRUE", "sa_enhanced_trust_model FALSE"}};
  for (const auto& [on, off] : guards) {
    const Configuration guarded = *load(on + "\n");
    ASSERT_TRUE(remember_guards(guarded.guards, places_));
    EXPECT_EQ(harness::contents_of(folder_->path_of("cache/weft-guards-in-use")),
              "weft-guards-in-use 1\n" + on.substr(0, on.find(' ')) + "\n");
    for (const std::string& error : {error_of(load("")), error_of(reload(guarded, "lmc 0\n"))}) {
      EXPECT_TRUE(mentions(error, '"' + off + '"'));
      EXPECT_FALSE(mentions(error, "5ec2e7"));
    }
    EXPECT_EQ(error_of(load("", {"--observe"})), "");
    EXPECT_EQ(error_of(load(off + "\n")), "");
    const auto open = reload(guarded, off + "\n");
    ASSERT_EQ(error_of(open), "");
    ASSERT_TRUE(remember_guards(open->guards, places_));
    EXPECT_EQ(error_of(reload(*open, "")), "");
    EXPECT_EQ(error_of(load("")), "");
  }
}

TEST_F(Configuring, GuardsStoredInVersionOneStillCount) {
  ASSERT_TRUE(remember_guards({"m_key"}, places_));
  write("cache/weft-guards-in-use", "weft-guards-in-use 1\nsm_key\nallowed_sm_guids\n");
  EXPECT_TRUE(mentions(error_of(load("")), "guarded by sm_key, allowed_sm_guids,"));
}

TEST_F(Configuring, EveryReloadNamesTheChangesThatAreNotInForce) {
  using Names = std::vector<std::string>;
  const std::string old_slips = "sm_sl 99\nmax_op_vls=2\n";
  const Configuration running = *load(old_slips + "sm_priority 1\n");
  const std::pair<const char*, const char*> edits[] = {
      {"lmc 2", "lmc"},
      {"subnet_prefix 0xfec0000000000000", "subnet_prefix"},
      {"routing_engine nosuch", "routing_engine"},
      {"sweep_interval x", "sweep_interval"},
      {"sweep_intervall 5", "sweep_intervall"},
      {"root_guid_file /nonexistent", "root_guid_file"},
      {"lmc=2", "a malformed line"}};
  for (const auto& [line, name] : edits) {
    const auto first = reload(running, old_slips + line + "\n");
    ASSERT_EQ(error_of(first), "");
    EXPECT_EQ(first->unapplied, Names{name});
    const auto second = reload_configuration(*first, places_);
    EXPECT_EQ(second->unapplied, Names{name});
    EXPECT_EQ(reload(*second, old_slips + "sm_priority 2\n")->unapplied, Names{});
  }
}

TEST_F(Configuring, ThePortAndTheMKeyCanBeUnset) {
  const auto loaded = load("guid 0x11\nm_key 0x5ec2e7\nguid (null)\nm_key (null)\n");
  ASSERT_TRUE(loaded) << loaded.error().message;
  EXPECT_EQ(loaded->process.guid, Guid{});
  EXPECT_EQ(loaded->options->keys.m_key, SecretKey{});
}

TEST_F(Configuring, SecuritySettingsAreReadForCertain) {
  EXPECT_EQ(load("")->options->election.allowed_sm_guids, std::nullopt);
  EXPECT_EQ(load("allowed_sm_guids 0\n")->options->election.allowed_sm_guids, std::vector<Guid>{});
  EXPECT_EQ(load("allowed_sm_guids 0x11, 0002c90300000021\n")->options->election.allowed_sm_guids,
            (std::vector{Guid{0x11}, Guid{0x2c90300000021}}));
  EXPECT_TRUE(mentions(error_of(load("allowed_sm_guids 0x11,head2\n")), "sm.conf:1: allowed_sm"));
  const KeyOptions keys = load("m_key_per_port TRUE\n")->options->keys;
  EXPECT_EQ(std::pair(keys.m_key_protection_level, keys.m_key_lease_period),
            (std::pair<std::uint8_t, std::uint16_t>(2, 60)));
  EXPECT_EQ(load("log_file master.log\n", {"--observe"})->process.log.file,
            "dumps/weftsm-observer.log");
}

TEST_F(Configuring, SweepsComeBeforeAnMKeyLeaseEnds) {
  EXPECT_EQ(
      load("m_key 5\nm_key_protection_level 2\nm_key_lease_period 8\n")->options->sweep.interval,
      4s);
  EXPECT_EQ(load("m_key_lease_period 8\n")->options->sweep.interval, 10s);
}

TEST_F(Configuring, ReadsRoutingHintsAndNodeNames) {
  RoutingOptions routing;
  std::vector<std::string> warnings;
  read_routing_files(
      {.roots = write("roots", "# top\r\n0x20 spine\r\n0000000000000010\r\n0X20#again\r\n"),
       .switch_ids = write("ids", "0x20\t7\n"),
       .port_search_order = write("order", "0x20 3 1 2 # z first\n"),
       .hop_weights = write("weights", "0x20 3 9\n"),
       .unprofiled_ports = write("ignored", "0x20 5\n0x10 2 # storage\n")},
      routing, warnings);
  EXPECT_TRUE(warnings.empty());
  EXPECT_EQ(routing.roots, (std::vector{Guid{0x20}, Guid{0x10}}));
  EXPECT_EQ(routing.switch_ids.at(Guid{0x20}), 7U);
  EXPECT_EQ(routing.port_search_order.at(Guid{0x20}),
            (std::vector{PortNum{3}, PortNum{1}, PortNum{2}}));
  EXPECT_EQ(routing.hop_weights.at({Guid{0x20}, PortNum{3}}), 9);
  EXPECT_EQ(routing.unprofiled_ports,
            (std::vector{std::pair{Guid{0x10}, PortNum{2}}, std::pair{Guid{0x20}, PortNum{5}}}));
  for (const char* line : {"spine 1 1", "0x20 0 1", "0x20 1 256", "0x20 1"}) {
    RoutingOptions rest;
    warnings.clear();
    read_routing_files({.hop_weights = write("bad", fmt::format("\n{}\n0x30 1 2\n", line))}, rest,
                       warnings);
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_TRUE(mentions(warnings[0], "bad:2: "));
    EXPECT_EQ(rest.hop_weights.size(), 1U);
  }
  EXPECT_EQ(read_node_names(write("names", "0x1 \"rack #3\" # top\n0x3 \"open\n0x2 plain name\n"),
                            warnings),
            (std::map<Guid, std::string>{{Guid{1}, "rack #3"}, {Guid{2}, "plain name"}}));
  EXPECT_TRUE(mentions(warnings.back(), "names:2: "));
}

TEST_F(Configuring, AcceptsRealSitesFilesAsTheyAre) {
  const std::string shared = WEFT_SOURCE_DIR "/../shared/configs/";
  if (is_absent(shared)) GTEST_SKIP() << "no " << shared;
  places_.stock_folders = Places{}.stock_folders;
  for (const std::string site : {"bentwire", "fasrc-mlnx", "gillon-qos", "qnib"}) {
    const auto loaded =
        load_configuration({.config_file = shared + site + ".opensm.conf"}, places_);
    ASSERT_EQ(error_of(loaded), "");
    for (const KeyReport& key : loaded->keys)
      EXPECT_NE(key.verdict, "unknown") << key.assignment.key;
    if (site == "bentwire") EXPECT_EQ(notices_of(*loaded), "");
    if (site == "fasrc-mlnx")
      EXPECT_TRUE(mentions(notices_of(*loaded), "ar_updn; updn takes its place"));
  }
}

TEST_F(Configuring, PrefixRoutesAreHexOrWildAndDefaultToAnyRouter) {
  EXPECT_EQ((*load("")).options->sa.prefix_routes.size(), 1U);
  const auto with = [&](const std::string& text) {
    return load("", {"--prefix_routes_file", write("routes", text)});
  };
  const auto loaded = with("# two\r\n2001 0x10  # first\r\n*\t*\r\n");
  ASSERT_EQ(error_of(loaded), "");
  const auto& routes = loaded->options->sa.prefix_routes;
  ASSERT_EQ(routes.size(), 2U);
  EXPECT_EQ(std::tie(routes[0].prefix, routes[0].router), std::tuple(0x2001U, Guid{0x10}));
  EXPECT_EQ(std::tie(routes[1].prefix, routes[1].router), std::tuple(0U, Guid{}));
  EXPECT_TRUE(mentions(notices_of(*with("* *\n2001\n")), "routes:2: expected a prefix"));
}

TEST(Reference, AFlagsHelpReadsRightWithoutItsKey) {
  EXPECT_FALSE(mentions(flags_as_roff(), "keys below"));
  EXPECT_TRUE(
      mentions(flags_as_roff(), "erase_log_file\"\nThe flag, like accum_log_file FALSE, empties"));
}

TEST(Reference, ThePagesMatchTheKeyTable) {
  const std::pair<const char*, std::string> pages[] = {
      {WEFT_SOURCE_DIR "/docs/configuration.md", keys_as_markdown()},
      {WEFT_SOURCE_DIR "/packaging/man/weftsm.8", flags_as_roff()}};
  for (const auto& [path, generated] : pages) {
    const std::string page = harness::contents_of(path);
    const std::size_t marker = page.find("The rest is generated from the key table");
    ASSERT_NE(marker, std::string::npos) << path;
    const std::string current = page.substr(0, page.find('\n', marker) + 1) + generated;
    if (std::getenv("WEFT_UPDATE_PAGES") != nullptr) ASSERT_TRUE(replace_file(path, current));
    EXPECT_TRUE(harness::contents_of(path) == current)
        << path << " is stale: run this test with WEFT_UPDATE_PAGES=1";
  }
}

}  // namespace
}  // namespace weft
