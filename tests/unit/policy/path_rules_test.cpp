#include "wardfs/policy/path_rules.h"

#include <cstdlib>
#include <fstream>
#include <random>
#include <set>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "support/refusal.h"
#include "support/temporary_directory.h"
#include "wardfs/base/file.h"

namespace wardfs::policy {
namespace {

using Strings = std::vector<std::string>;

class Dice {
 public:
  size_t below(size_t bound) { return engine_() % bound; }
  const std::string& pick(const Strings& choices) { return choices[below(choices.size())]; }
  std::string run_of(const Strings& choices, size_t longest, const std::string& between = "") {
    std::string text = pick(choices);
    for (size_t more = below(longest); more > 0; --more) text += between + pick(choices);
    return text;
  }

 private:
  std::mt19937 engine_{1};
};

std::string random_git_pattern(Dice& dice) {
  static const Strings kPieces{"a",
                               "a",
                               "b",
                               "B",
                               ".c",
                               "*",
                               "*",
                               "?",
                               "[ab]",
                               "[!a]",
                               "[^b]",
                               "[a-c]",
                               "[]a]",
                               "[a-]",
                               "[bB]",
                               "[c-a]",
                               "[a-b-z]",
                               "[\\]-b]",
                               "[a/]",
                               "[[:alpha:]]",
                               "[![:space:]]",
                               "[[:upper:][:punct:]]",
                               "[[:a]",
                               "[[:]",
                               "\\*",
                               "\\a",
                               "\\\\",
                               "\\!",
                               "\\#",
                               "\\ ",
                               " ",
                               "!",
                               "]",
                               "-",
                               "[",
                               "é",
                               "[é]",
                               "\xff"};
  std::string pattern = dice.pick({"", "", "", "!"}) + dice.pick({"", "", "/"});
  for (size_t left = dice.below(3) + 1; left > 0; --left) {
    std::string name = dice.below(2) == 0 ? dice.pick({"a", "b", "*", "**", "***"}) : dice.run_of(kPieces, 3);
    // Against its manual, this git lets "a**/b" cross directories.
    if (name.ends_with("**") && name.find_first_not_of('*') != std::string::npos) name += 'b';
    pattern += name + (left > 1 ? "/" : dice.pick({"", "", "", "/", " ", "/ "}));
  }
  return pattern;
}

// Each case is a directory with its own .gitignore and tree, so that one run of git judges them all.
TEST(PathRules, PatternsAgreeWithGitCheckIgnore) {
  const Strings names{"a", "a", "a", "b",  "b", "B",    ".c", "*",  "!", "#",
                      " ", "]", "-", "\\", "é", "\xff", "\n", "\v", ":"};
  const test::TemporaryDirectory top;
  Dice dice;
  std::string asked;
  std::map<std::string, std::pair<bool, Strings>> ours;
  for (int number = 0; number < 300; ++number) {
    const std::string prefix = fmt::format("{}/", number);
    std::filesystem::create_directory(top.path() / prefix);
    std::ofstream ignore_file(top.path() / prefix / ".gitignore");
    Strings patterns;
    for (size_t left = dice.below(5) + 1; left > 0; --left) {
      const std::string pattern = random_git_pattern(dice);
      ignore_file << pattern << '\n';
      // Git is given the refused patterns too, to show that they match nothing.
      if (test::refusal_of([&] { PathPatterns({pattern}); }) == "accepted") patterns.push_back(pattern);
    }
    const PathPatterns compiled(patterns);
    for (int probe = 0; probe < 40; ++probe) {
      std::string path = dice.run_of(names, 2);
      for (size_t deeper = dice.below(4); deeper > 0; --deeper) path += "/" + dice.run_of(names, 2);
      if (probe < 3) std::filesystem::create_directories(top.path() / prefix / path);
      const bool is_directory = std::filesystem::is_directory(top.path() / prefix / path);
      ours[prefix + path] = {compiled.matches(path, is_directory), patterns};
      asked += prefix + path + '\0';
    }
  }
  std::ofstream(top.path() / "asked") << asked;
  const std::string command =
      "cd '" + top.path().native() +
      "' && env -i PATH=\"$PATH\" sh -c 'git init -q && git check-ignore -z --stdin' <asked >ignored";
  ASSERT_EQ(std::system(command.c_str()), 0);
  const std::set<std::string> ignored = absl::StrSplit(read_file(top.path() / "ignored", 1U << 24U), '\0');
  EXPECT_GT(ignored.size(), ours.size() / 10);
  for (const auto& [path, verdict] : ours) {
    ASSERT_EQ(verdict.first, ignored.contains(path))
        << testing::PrintToString(std::pair(path, verdict.second));
  }
}

std::vector<Rule> random_rules(Dice& dice) {
  std::vector<Rule> rules(dice.below(4) + 1);
  for (Rule& rule : rules) {
    rule.name = std::to_string(&rule - rules.data());
    rule.access = dice.below(3) == 0 ? Access::read_write : Access::deny;
    for (size_t left = dice.below(3) + 1; left > 0; --left) {
      rule.paths.push_back(dice.pick({"", "", "!"}) + dice.pick({"", "/"}) +
                           dice.run_of({"a", "a", "b", "b", "c", "*", "**"}, 3, "/") +
                           dice.pick({"", "", "/"}));
    }
  }
  return rules;
}

PathRules::Cursor cursor_at(const PathRules& rules, const std::string& path) {
  PathRules::Cursor cursor = rules.root();
  for (const auto name : absl::StrSplit(path, '/', absl::SkipEmpty()))
    cursor = rules.enter(cursor, std::string(name));
  return cursor;
}

TEST(PathRules, TheFirstRuleThatMatchesOnItsOwnDecides) {
  Dice dice;
  for (int round = 0; round < 1000; ++round) {
    const std::vector<Rule> given = random_rules(dice);
    const PathRules rules(given);
    for (int probe = 0; probe < 10; ++probe) {
      const std::string directory = dice.run_of({"/a", "/b", "/c", ""}, 3);
      const std::string name = dice.pick({"a", "b", "c"});
      const bool is_directory = dice.below(2) == 0;
      const auto first = std::find_if(given.begin(), given.end(), [&](const Rule& rule) {
        return PathPatterns(rule.paths).matches(directory + "/" + name, is_directory);
      });
      const Rule* decider = rules.decide(cursor_at(rules, directory), name, is_directory);
      ASSERT_EQ(decider != nullptr ? decider->name : "", first != given.end() ? first->name : "") << round;
      ASSERT_EQ(decider, rules.decide(directory + "/" + name, is_directory));
    }
  }
}

TEST(PathRules, AMoveThatNeedsNoWalkNeverRestrictsAPath) {
  Dice dice;
  int shortcuts = 0;
  for (int round = 0; round < 5000; ++round) {
    const PathRules rules(random_rules(dice));
    const std::string from = dice.run_of({"/a", "/b", "/c"}, 2);
    const std::string to = dice.run_of({"/a", "/b", "/c"}, 2);
    if (!cursor_at(rules, to).restricts_no_more_than(cursor_at(rules, from))) continue;
    ++shortcuts;
    for (int probe = 0; probe < 30; ++probe) {
      const std::string beneath = dice.run_of({"/a", "/b", "/c", "/d"}, 3);
      const auto restricted = [&](const std::string& directory) {
        const Rule* rule = rules.decide(directory + beneath, probe % 2 == 0);
        return rule != nullptr && rule->access != Access::read_write;
      };
      ASSERT_LE(restricted(to), restricted(from)) << round;
    }
  }
  EXPECT_GT(shortcuts, 1000);
}

TEST(PathRules, OnlyAMoveTowardsAnAnchoredRuleNeedsAWalk) {
  const PathRules rules(parse("rules: {paths: ['*.pem', '!ca.pem', /etc/keys], access: deny}", "p").rules);
  EXPECT_TRUE(cursor_at(rules, "a/b").restricts_no_more_than(cursor_at(rules, "c")));
  EXPECT_TRUE(cursor_at(rules, "c").restricts_no_more_than(cursor_at(rules, "etc")));
  EXPECT_FALSE(cursor_at(rules, "etc").restricts_no_more_than(cursor_at(rules, "c")));
}

TEST(PathRules, NoRulesDecideNothingAndNoRuleDecidesTheRoot) {
  const PathRules none({});
  EXPECT_EQ(none.decide(cursor_at(none, "a/b"), "c", false), nullptr);
  EXPECT_TRUE(cursor_at(none, "a").restricts_no_more_than(none.root()));
  EXPECT_FALSE(PathPatterns({"*"}).matches("/", true));
}

TEST(PathRules, ADoubleStarInsideANameIsAStar) {
  EXPECT_TRUE(PathPatterns({"a**/b"}).matches("ax/b", false));
  EXPECT_FALSE(PathPatterns({"a**/b"}).matches("a/x/b", false));
}

// A matcher that backtracks would not finish these.
TEST(PathRules, HostileNamesAreDecided) {
  std::string stars;
  std::string deep_stars;
  std::string deep_path;
  for (int count = 0; count < 60; ++count) {
    stars += "*a";
    deep_stars += "**/a/";
    deep_path += "a/a/a/a/";
  }
  const PathPatterns patterns({stars + "*[bc]", deep_stars + "b"});
  EXPECT_FALSE(patterns.matches(std::string(255, 'a'), false));
  EXPECT_TRUE(patterns.matches(std::string(254, 'a') + "b", false));
  EXPECT_FALSE(patterns.matches(deep_path + "c", false));
  EXPECT_TRUE(patterns.matches(deep_path + "b", false));
}

}  // namespace
}  // namespace wardfs::policy
