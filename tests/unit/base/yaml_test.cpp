#include "wardfs/base/yaml.h"

#include <gmock/gmock.h>

#include "support/refusal.h"

namespace wardfs::yaml {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> file_names(std::string_view text) {
  std::vector<std::string> names;
  parse(text, "f.yaml")
      .read({
          {"file_names",
           [&](const Value& value) { names = value.list_of([](const std::string& name) { return name; }); }},
          {"verbose", [&](const Value& value) { names.emplace_back(value.flag() ? "loud" : "quiet"); }},
      });
  return names;
}

std::string yaml_refusal(std::string_view text) {
  return test::refusal_of([&] { file_names(text); });
}

TEST(Yaml, AFileReadsTheSameHoweverItWasSaved) {
  for (const char* text : {"file_names: [a, é]", "# c\r\nfile_names:\r\n  - a\r\n  - é\r\n",
                           "# c\rfile_names:\r- a\r- é\r", "\ufefffile_names: [a, 'é']",
                           "---\nFile-Names: [a, é]\n---\n", "{\"fileNames\": [\"a\", \"\\u00e9\"]}"}) {
    EXPECT_THAT(file_names(text), ElementsAre("a", "é")) << text;
  }
  const std::u16string_view wide = u"\ufefffile_names: [a, é]\r\n";
  EXPECT_THAT(file_names({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}),
              ElementsAre("a", "é"));
}

TEST(Yaml, ALoneValueIsAListOfOneAndABlankIsEmpty) {
  EXPECT_THAT(file_names("file_names: 'it''s'"), ElementsAre("it's"));
  for (const char* text : {"", "# nothing\n", "file_names:\n"}) EXPECT_THAT(file_names(text), ElementsAre());
}

TEST(Yaml, AliasesAndTheUsualWordsForTruthWork) {
  EXPECT_THAT(file_names("file_names: [&x \"a\", *x]\nverbose: No"), ElementsAre("a", "a", "quiet"));
  EXPECT_THAT(file_names("verbose: TRUE"), ElementsAre("loud"));
}

TEST(Yaml, ASlipIsRefusedWithItsLineAndTheLikelyIntent) {
  for (const auto& [text, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"\nfile_name: a", "f.yaml:2: unknown key \"file_name\"; did you mean \"file_names\"?"},
           {"\"\\e[2J\": a", "f.yaml:1: unknown key \"\\x1b[2J\"; expected one of: file_names, verbose"},
           {"verbose: on\nVerbose: off", "f.yaml:2: duplicate key \"verbose\", first on line 1"},
           {"verbose: flase", "f.yaml:1: verbose: unknown value \"flase\"; did you mean \"false\"?"},
           {"verbose:\n\n\nfile_names: a", "f.yaml:1: verbose: a value is missing"},
           {"verbose:true", "a space after the colon"},
           {"file_names:\n  - *.pem", "f.yaml:2: a value that starts with * or & needs quotes"},
           {"file_names: [*]", "needs quotes"},
           {"file_names:\n  - a\n  - !keep", "f.yaml:3: a value that starts with ! needs quotes"},
           {"file_names:\n  - ! keep", "f.yaml:2: a value that starts with ! needs quotes"},
           {"file_names:\n  - #a#", "starts with #"},
           {"file_names:\n  - [Tt]humbs.db", "quote"},
           {"file_names: \"a\\.b\"", "use single quotes"},
           {"file_names:\n  a\n  b", "f.yaml:2: a value must be on one line"},
           {"file_names:\n  - a\n    - b", "f.yaml:2: a value must be on one line"},
           {"file_names: >\n  a\n  b", "one line"},
           {"file_names:\n  -a", "space after the dash"},
           {"file_names: \"a\nverbose: true\n", "f.yaml:1: a quote is not closed"},
           {"file_names: [“a”]", "curly quotes"},
           {"file_names:\u00a0a", "no-break space"},
           {"file_names:\n\t- a", "f.yaml:2: YAML is indented with spaces"},
           {"\nfile_names: caf\xe9", "f.yaml:2: this line is not UTF-8"},
           {"verbose: on\n---\nfile_names: a", "f.yaml:3: a second document"},
           {"verbose:\u00a0on\nfile_names: a", "f.yaml:1: a no-break space"},
           {"```yaml\nverbose: on\n```", "f.yaml:1: remove the ```"},
           {",", "stray comma"}}) {
    EXPECT_THAT(yaml_refusal(text), HasSubstr(message)) << text;
  }
}

TEST(Yaml, HugeDeepAndExplodingDocumentsAreRefused) {
  EXPECT_THAT(yaml_refusal(std::string(kMaxBytes + 1, '#')), HasSubstr("over the limit of 512 KiB"));
  EXPECT_THAT(yaml_refusal(std::string(5000, '[') + std::string(5000, ']')), HasSubstr("nested"));
  EXPECT_THAT(yaml_refusal("file_names: &a [*a]"), HasSubstr("contains it"));
  std::string bomb = "- &a0 [x, x]\n";
  for (int level = 0; level < 60; ++level) bomb += fmt::format("- &a{0} [*a{1}, *a{1}]\n", level + 1, level);
  EXPECT_THAT(yaml_refusal(bomb), HasSubstr("aliases expand"));
}

}  // namespace
}  // namespace wardfs::yaml
