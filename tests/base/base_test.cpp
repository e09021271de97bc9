#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "harness/places.hpp"
#include "weft/base/published.hpp"
#include "weft/base/text.hpp"
#include "weft/base/text_file.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Pieces = std::vector<std::string_view>;

TEST(Text, TrimsSplitsAndCompares) {
  EXPECT_EQ(trim(" \t a b\r\n"), "a b");
  EXPECT_EQ(trim(" \t"), "");
  EXPECT_EQ(split("\ta  b c "), (Pieces{"a", "b", "c"}));
  EXPECT_EQ(split(",a b,,", ","), (Pieces{"a b"}));
  EXPECT_TRUE(equals_ignoring_case("TRUE", "true"));
  EXPECT_FALSE(equals_ignoring_case("true", "tru"));
}

TEST(Text, ParsesWholeNumbersAsCDoes) {
  EXPECT_EQ(parse_unsigned("0"), 0U);
  EXPECT_EQ(parse_unsigned("010"), 8U);
  EXPECT_EQ(parse_unsigned("010", 10), 10U);
  EXPECT_EQ(parse_unsigned("0X1f"), 31U);
  EXPECT_EQ(parse_unsigned("ffffffffffffffff", 16), ~std::uint64_t{0});
  for (const char* bad : {"", "0x", "-1", "+1", " 1", "1k", "08", "18446744073709551616"}) {
    EXPECT_EQ(parse_unsigned(bad), std::nullopt) << bad;
  }
}

TEST(Text, PrintableLeavesNothingThatActs) {
  EXPECT_EQ(printable("a \"b\"\\\n\x1b[0m\xff\0"s), R"(a \x22b\x22\x5c\x0a\x1b[0m\xff\x00)");
}

TEST(TextFile, NumbersLinesAlikeHoweverTheyEnd) {
  for (const char* content : {"a # x\n\n b\n",
                              "\xEF\xBB\xBF"
                              "a # x\r\n \r\n\tb",
                              "a # x\r\rb\r"}) {
    const TextFile file{"f", content};
    const std::vector<Line> lines = file.lines();
    ASSERT_EQ(lines.size(), 2U);
    EXPECT_EQ(lines[0].without_comment(), "a");
    EXPECT_EQ(lines[1].text, "b");
    EXPECT_EQ(file.error_at(lines[1], "bad").message, "f:3: bad");
  }
}

TEST(TextFile, NamesWhyItCannotRead) {
  const auto folder = *harness::ScratchFolder::create();
  ASSERT_TRUE(folder->write("wide", "a\nb\0c\0"s));
  ASSERT_TRUE(folder->write("big", std::string((1 << 20) + 1, 'a')));
  for (const auto& [name, cause] : {std::pair{"wide", "wide:2: holds a NUL"},
                                    {"big", "larger than 1 MiB"},
                                    {"absent", "No such file"},
                                    {".", "Is a directory"}}) {
    const auto file = TextFile::read(folder->path_of(name), 1 << 20);
    ASSERT_FALSE(file) << name;
    EXPECT_NE(file.error().message.find(cause), std::string::npos) << file.error().message;
  }
}

TEST(ReplaceFile, KeepsTheOldFileWhenTheNewOneDoesNotFit) {
  const auto folder = *harness::ScratchFolder::create();
  const std::string path = folder->path_of("keys");
  ASSERT_TRUE(replace_file(path, "old", FileAccess::kOwnerOnly));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms{0600});

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{10, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const Result<> replaced = replace_file(path, std::string(100, 'n'));
  setrlimit(RLIMIT_FSIZE, &usual);

  EXPECT_FALSE(replaced);
  EXPECT_EQ(harness::contents_of(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator{folder->path()}, {}), 1);
}

TEST(Published, ReadersSeeWholeValuesInOrderAndOldOnesAreFreed) {
  using Value = std::vector<int>;
  constexpr int kLast = 20'000;
  Published<Value> published;
  EXPECT_EQ(published.read(), nullptr);
  published.publish(std::make_shared<Value>(8, 0));
  const std::weak_ptr<const Value> first = published.read();
  {
    const auto follow = [&] {
      for (int seen = 0; seen < kLast;) {
        const auto value = published.read();
        EXPECT_GE(value->front(), seen);
        EXPECT_EQ(value->front(), value->back());
        seen = value->front();
      }
    };
    const std::jthread one{follow};
    const std::jthread other{follow};
    for (int number = 1; number <= kLast; ++number) {
      published.publish(std::make_shared<Value>(8, number));
    }
  }
  published.publish(nullptr);
  EXPECT_TRUE(first.expired());
}

TEST(TextFileErrors, ShowAFileNameAsHarmlessText) {
  EXPECT_TRUE(TextFile::read("no\x1b[2Jfile").error().message.starts_with("no\\x1b[2Jfile: "));
}

}  // namespace
}  // namespace weft
