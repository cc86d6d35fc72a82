#include "card/card.h"

#include <gmock/gmock.h>

#include <cstdio>
#include <fstream>
#include <set>

#include "base/diagnostics.h"
#include "card/timing.h"

namespace margay::card {
namespace {

using testing::HasSubstr;

std::string complaint_about(std::string_view text) {
  try {
    parse(text, "mine.toml");
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Card, EveryBuiltInCardLoads) {
  EXPECT_THAT(built_in_names(), testing::ElementsAre("gtx770", "gtx-titan", "gtx1080", "gtx1080-wddm", "v100",
                                                     "rtx2080", "a100", "rtx4090", "h100", "b200", "rtx5090"));
  for (const std::string& name : built_in_names()) {
    const Card card = load(name);
    EXPECT_EQ(card.measured, name == "h100");
    EXPECT_EQ(card.attributes.size(), load("h100").attributes.size());
  }
}

TEST(Card, H100AgreesWithTheRealOneExceptForFeaturesThatMargayLacks) {
  const std::set<int> lacking = {112, 114, 116, 117, 118, 119, 121, 124, 125, 128, 129, 141, 145};
  const int pci_slot = 34;
  const Card card = load("h100");
  const Limits& limits = card.limits;
  const std::uint64_t limit_by_id[] = {limits.stack_size,        limits.printf_fifo_size, limits.malloc_heap_size,
                                       limits.sync_depth,        limits.pending_launches, limits.l2_fetch_granularity,
                                       limits.persisting_l2_size};
  std::ifstream table(MARGAY_SOURCE_DIR "/tests/unit/card/h100-attributes.tsv");
  std::string kind, name, id, value;
  table >> kind >> name >> id >> value;
  unsigned rows = 0;
  for (; table >> kind >> name >> id >> value; ++rows) {
    const int number = std::stoi(id);
    if (value == "cudaErrorUnsupportedLimit") {
      EXPECT_FALSE(card.cdp1);
    } else if (kind == "limit") {
      EXPECT_EQ(limit_by_id[number], std::stoull(value)) << name;
    } else if (number != pci_slot) {
      EXPECT_EQ(card.attributes.at(number), lacking.contains(number) ? 0 : std::stoi(value)) << name;
    }
  }
  EXPECT_GT(rows, 130U);
}

TEST(Card, TheDefaultIsNewEnoughForTheProgram) {
  EXPECT_EQ(default_for(52).id, "h100");
  EXPECT_EQ(default_for(90).id, "h100");
  EXPECT_EQ(default_for(100).id, "b200");
  EXPECT_EQ(default_for(103).id, "b200");
  EXPECT_EQ(default_for(120).id, "rtx5090");
  EXPECT_EQ(default_for(121).id, "rtx5090");
}

TEST(Card, AProfileExtendsAnother) {
  const Card card = parse("extends = 'h100'\nname = 'Half'\n[multiprocessor]\ncount = 66\n", "cards/half.toml");
  EXPECT_EQ(card.id, "half");
  EXPECT_EQ(card.short_name, "Half");
  EXPECT_EQ(card.attributes.at(16), 66);
  EXPECT_EQ(card.shared_per_block_optin, 232448U);
  EXPECT_FALSE(card.measured);
  EXPECT_FALSE(card.timing->calibrated);
}

TEST(Card, ExtendsIsRelativeToTheFileAndCannotLoop) {
  const std::string path = testing::TempDir() + "margay_card_test_base.toml";
  std::ofstream(path) << "extends = 'a100'\ncapability = 8.6\n";
  const std::string child = "extends = 'margay_card_test_base.toml'";
  EXPECT_EQ(parse(child, testing::TempDir() + "child.toml").capability, 86U);
  std::ofstream(path) << child;
  EXPECT_THAT([&] { load(path); }, testing::ThrowsMessage<Error>(HasSubstr("in a loop")));
  std::remove(path.c_str());
}

TEST(Card, AFileSavedOnWindowsReadsTheSame) {
  const std::string text = "extends = \"v100\"\r\n# mine\r\n[platform]\r\nwatchdog_seconds = 5\r\n";
  EXPECT_EQ(parse("\xef\xbb\xbf" + text, "a.toml").platform.watchdog_seconds, 5);
  std::string wide = "\xff\xfe";
  for (const char letter : text) wide += {letter, '\0'};
  EXPECT_EQ(parse(wide, "a.toml").attributes.at(17), 1);
}

TEST(Card, MistakesGetTheirLineAndTheNearestName) {
  EXPECT_EQ(complaint_about("extends = 'h100'\n\n[multiprocessor]\ncuont = 4"),
            "mine.toml:4: unknown key `multiprocessor.cuont`; did you mean `multiprocessor.count`?");
  EXPECT_THAT(complaint_about("[memory]\nbytes = 5\nextends = 'h100'"), HasSubstr("did you mean `extends`?"));
  EXPECT_THAT(complaint_about("\nextends = 'rtx2800'"),
              HasSubstr("mine.toml:2: unknown device `rtx2800`; did you mean `rtx2080`?"));
  EXPECT_THAT(complaint_about("extends = 'h100'\nattributes.cudaDevAttrIpcEventSupport = 1"),
              HasSubstr("cannot be set"));
  EXPECT_THAT(complaint_about("extends = 'h100'\nmultiprocessor.count = 0"),
              HasSubstr(":2: `multiprocessor.count` must be from 1"));
  EXPECT_THAT(complaint_about("extends = 'h100'\nfeatures.cdp1 = 'yes'"), HasSubstr("true or false"));
  EXPECT_THAT(complaint_about("extends = 'h100'\ncapability = '90'"), HasSubstr("as in \"8.6\""));
  EXPECT_THAT(complaint_about("extends = 'h100'\nmultiprocessor.threads = 512"),
              HasSubstr("`block.threads` (1024) exceeds"));
  EXPECT_THAT(complaint_about("name = 'x'\nname = 'y'"), HasSubstr("mine.toml:2: this is not valid TOML"));
  EXPECT_THAT(complaint_about("format = 2"), HasSubstr("a later margay"));
  EXPECT_THAT(complaint_about(""), HasSubstr("`name` is missing"));
  EXPECT_THAT([] { load("nowhere/card.toml"); }, testing::ThrowsMessage<Error>(HasSubstr("No such file")));
}

}  // namespace
}  // namespace margay::card
