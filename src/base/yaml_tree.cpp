#include "yaml_tree.h"

#include <iconv.h>

#include <algorithm>
#include <sstream>

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "wardfs/base/text.h"
#include "wardfs/base/units.h"
#include "wardfs/base/yaml.h"

namespace wardfs::yaml {
namespace {

constexpr size_t kMaxNesting = 16;
// In bytes of text, plus one for each value.
constexpr size_t kMaxExpanded = 2 * kMaxBytes;
constexpr std::string_view kNoBreakSpace = "a no-break space is not a space in YAML; retype it";

int line_after(std::string_view text) {
  return 1 + static_cast<int>(std::count(text.begin(), text.end(), '\n'));
}

// Whether the quoted scalar that starts `source` ends on the same line.
bool closes_on_its_line(std::string_view source) {
  const char quote = source.front();
  for (size_t at = 1; at < source.size() && source[at] != '\n'; ++at) {
    if (source[at] == quote) {
      if (source.substr(at, 2) != "''") return true;
      ++at;
    } else if (quote == '"' && source[at] == '\\') {
      ++at;
    }
  }
  return false;
}

// yaml-cpp's own tree has no bound on what aliases expand to, and forgets how a scalar was written.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view source, std::string_view origin) : source_(source), origin_(origin) {}

  [[nodiscard]] std::shared_ptr<const Node> root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(mark, "", anchor, Node::Kind::blank);
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark, "an alias refers to a value that contains it");
    grow(mark, found->second.size);
    attach(found->second.node);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Node& node = open(mark, tag, anchor, Node::Kind::scalar);
    node.text = text;
    node.quoted = tag == "!";
    grow(mark, text.size());
    check_spelling(mark, node);
    close();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, tag, anchor, Node::Kind::list);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, tag, anchor, Node::Kind::mapping);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Unfinished {
    std::shared_ptr<Node> node;
    YAML::anchor_t anchor;
    size_t size_before;
  };
  struct Anchored {
    std::shared_ptr<const Node> node;
    size_t size;
  };

  [[noreturn]] void refuse(const YAML::Mark& mark, std::string_view why) const {
    refuse_at(origin_, mark.line + 1, why);
  }

  [[nodiscard]] std::string_view written_at(const YAML::Mark& mark) const {
    return source_.substr(std::min(static_cast<size_t>(mark.pos), source_.size()));
  }

  Node& open(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor, Node::Kind kind) {
    if (tag.size() > 1 || written_at(mark).starts_with('!')) {
      refuse(mark, "a value that starts with ! needs quotes, as in \"!keep.pem\"");
    }
    if (unfinished_.size() > kMaxNesting) refuse(mark, fmt::format("nested over {} deep", kMaxNesting));
    unfinished_.push_back({std::make_shared<Node>(Node{.kind = kind, .line = mark.line + 1}), anchor, size_});
    grow(mark, 1);
    return *unfinished_.back().node;
  }

  void close() {
    const Unfinished last = std::move(unfinished_.back());
    unfinished_.pop_back();
    if (last.anchor != YAML::NullAnchor) anchors_[last.anchor] = {last.node, size_ - last.size_before};
    attach(last.node);
  }

  void attach(const std::shared_ptr<const Node>& node) {
    if (!unfinished_.empty()) {
      unfinished_.back().node->children.push_back(node);
    } else if (node->kind != Node::Kind::blank) {
      if (root_->kind != Node::Kind::blank) {
        refuse_at(origin_, node->line, "a second document starts here; check the indentation, or remove ---");
      }
      root_ = node;
    }
  }

  void grow(const YAML::Mark& mark, size_t by) {
    size_ += by;
    if (size_ > kMaxExpanded)
      refuse(mark, fmt::format("aliases expand to over {}", format_size(kMaxExpanded)));
  }

  // These slips are valid YAML, and would quietly make a pattern that matches nothing.
  void check_spelling(const YAML::Mark& mark, const Node& node) const {
    std::string_view written = written_at(mark);
    if (written.starts_with('&')) {
      written.remove_prefix(std::min(written.find_first_of(" \t\n"), written.size()));
      written.remove_prefix(std::min(written.find_first_not_of(" \t\n"), written.size()));
    }
    if (written.starts_with('"') || written.starts_with('\'')) {
      if (!closes_on_its_line(written)) refuse(mark, "a quote is not closed on this line");
    } else if (node.quoted || !written.starts_with(node.text)) {
      refuse(mark,
             "a value must be on one line; start each item of a list with \"- \", at the same indentation");
    } else if (node.text.starts_with("\u00a0") || node.text.ends_with("\u00a0") ||
               node.text.find(":\u00a0") != std::string::npos) {
      refuse(mark, kNoBreakSpace);
    } else {
      for (const char* quote : {"“", "”", "„", "‘", "’"}) {
        if (node.text.starts_with(quote)) refuse(mark, "curly quotes are not quotes in YAML; use \" or '");
      }
    }
  }

  std::string_view source_;
  std::string_view origin_;
  std::shared_ptr<const Node> root_ = std::make_shared<Node>();
  std::vector<Unfinished> unfinished_;
  absl::flat_hash_map<YAML::anchor_t, Anchored> anchors_;
  size_t size_ = 0;
};

std::string explain_syntax(const YAML::Exception& error, std::string_view source) {
  const size_t at = std::min(static_cast<size_t>(error.mark.pos), source.size());
  const std::string_view before = source.substr(0, at);
  std::string_view line = source.substr(before.rfind('\n') + 1);
  line = line.substr(0, line.find('\n'));
  if (line.starts_with("```")) return "remove the ``` lines around the YAML";
  if (error.msg.find("anchor") != std::string::npos || error.msg.find("alias") != std::string::npos) {
    return "a value that starts with * or & needs quotes, as in \"*.pem\"";
  }
  if (error.msg.find("escape") != std::string::npos || error.msg.find("hex") != std::string::npos) {
    return "a backslash inside double quotes starts an escape; use single quotes";
  }
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "YAML is indented with spaces, not tabs";
  }
  return fmt::format(
      "{}; check the indentation and brackets, and quote values that hold any of [ ] {{ }} : ! ? @",
      printable(error.msg));
}

}  // namespace

void refuse_at(std::string_view origin, int line, std::string_view why) {
  throw Error(EINVAL, "{}:{}: {}", printable(origin), line, why);
}

std::string decode(std::string_view bytes, std::string_view origin) {
  if (bytes.size() > kMaxBytes) {
    refuse_at(origin, 1, fmt::format("the file is over the limit of {}", format_size(kMaxBytes)));
  }
  const bool wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  iconv_t converter = iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8");
  must(reinterpret_cast<intptr_t>(converter) == -1 ? -1 : 0, "decode {}", printable(origin));
  const absl::Cleanup close_converter = [&] { iconv_close(converter); };
  std::string input(bytes);
  std::string text(2 * input.size(), '\0');
  char* from = input.data();
  char* to = text.data();
  size_t unread = input.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  text.resize(text.size() - room);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  size_t marks = 0;
  while (text.compare(marks, 3, "\ufeff") == 0) marks += 3;
  text.erase(0, marks);

  const auto control = std::find_if(text.begin(), text.end(), [](unsigned char byte) {
    return byte < ' ' && byte != '\n' && byte != '\t';
  });
  if (unread > 0 || control != text.end()) {
    refuse_at(origin, line_after({text.begin(), control}),
              "this line is not UTF-8 text; save the file as UTF-8");
  }
  return text;
}

std::shared_ptr<const Node> build_tree(const std::string& text, std::string_view origin) {
  std::istringstream stream(text);
  TreeBuilder builder(text, origin);
  try {
    YAML::Parser parser(stream);
    // On a stray comma yaml-cpp reports blank documents for ever.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > 2) refuse_at(origin, line_after(text), "the file has a stray comma, or several ---");
    }
  } catch (const YAML::Exception& error) {
    // The parser trips over one of these only lines later.
    for (const char* slip : {":\u00a0", "\n\u00a0", "-\u00a0"}) {
      const size_t at = text.find(slip);
      if (at != std::string::npos) refuse_at(origin, line_after(text.substr(0, at + 1)), kNoBreakSpace);
    }
    refuse_at(origin, std::max(error.mark.line, 0) + 1, explain_syntax(error, text));
  }
  return builder.root();
}

}  // namespace wardfs::yaml
