// A tokenizer's files with a few texts, and the fixtures' tokenizers with any text.
#include <algorithm>

#include "attend/text/tokenizer.hpp"
#include "fuzz/target.hpp"

namespace attend::fuzz {
namespace {

using Ids = std::vector<TokenId>;

constexpr const char* tokenizer_fixtures[] = {
    "uncased",    "cased",       "vocab",     "vocab_cased", "vocab_legacy", "disagreeing",
    "bpe_digits", "bpe_roberta", "bpe_files", "bpe_nfkc",    "unigram",      "unigram_replacing"};

bool in_range(const Tokenizer& tokenizer, const Ids& ids) {
  return std::all_of(ids.begin(), ids.end(), [&](TokenId id) { return id >= 0 && id < tokenizer.size(); });
}

/// `room` is the tokens of text that are kept, at least 1.
void check_cut(const Tokenizer& tokenizer, std::string_view text, const Ids& whole, Index room,
               bool either_end) {
  const Encoding cut = tokenizer.encode(text, {.max_length = room, .special_tokens = false});
  require(std::ssize(cut.ids) == std::min(room, std::ssize(whole)), "a cut text fills its room");
  require(cut.truncated == (room < std::ssize(whole)), "a cut text says so");
  require(std::equal(cut.ids.begin(), cut.ids.end(), whole.begin()) ||
              (either_end && std::equal(cut.ids.rbegin(), cut.ids.rend(), whole.rbegin())),
          "a cut text is the start of the whole");
}

void check_windows(const Tokenizer& tokenizer, std::string_view text, const Ids& whole, Index room) {
  const Index specials = std::ssize(tokenizer.encode("").ids), overlap = room / 3;
  Index covered = overlap;
  for (const Encoding& window : tokenizer.encode_windows(text, room + specials, overlap)) {
    require(in_range(tokenizer, window.ids) && std::ssize(window.ids) <= room + specials, "a window fits");
    covered += std::ssize(window.ids) - specials - overlap;
  }
  require(covered == std::ssize(whole), "the windows cover the text");
}

void check_pair(const Tokenizer& tokenizer, const TextPair& pair, Index room) {
  const Index limit = room + std::ssize(tokenizer.encode_pair({}).ids);
  const Index uncut = std::ssize(tokenizer.encode_pair(pair).ids);
  const Encoding cut = tokenizer.encode_pair(pair, {.max_length = limit});
  require(in_range(tokenizer, cut.ids) && cut.types.size() == cut.ids.size(), "a pair has ids and types");
  require(std::ssize(cut.ids) == std::min(limit, uncut) && cut.truncated == (limit < uncut),
          "a cut pair fills its room");
}

void check_offsets(const Tokenizer& tokenizer, std::string_view text, const Ids& whole, Index room,
                   bool either_end) {
  const Encoding traced = tokenizer.encode(text, {.special_tokens = false, .offsets = true});
  require(traced.ids == whole && traced.offsets.size() == whole.size(), "offsets change no id");
  require(std::is_sorted(traced.word_ids.begin(), traced.word_ids.end()), "words are in order");
  for (const Span span : traced.offsets)
    require(0 <= span.start && span.start <= span.end && span.end <= std::ssize(text),
            "offsets lie in the text");
  const Encoding cut = tokenizer.encode(text, {.max_length = room, .special_tokens = false, .offsets = true});
  require(either_end || std::equal(cut.offsets.begin(), cut.offsets.end(), traced.offsets.begin()),
          "where a chunk ends changes no offset");
}

void check(const Tokenizer& tokenizer, std::string_view text, Index room, std::size_t split,
           bool either_end) {
  const Ids whole = tokenizer.encode(text, {.special_tokens = false}).ids;
  require(in_range(tokenizer, whole), "ids are in range");
  static_cast<void>(tokenizer.decode(whole, false));
  check_cut(tokenizer, text, whole, room, either_end);
  check_offsets(tokenizer, text, whole, room, either_end);
  check_windows(tokenizer, text, whole, room);
  check_pair(tokenizer, {text.substr(0, split), text.substr(split)}, room);
}

void load_tokenizer(std::string_view input) {
  const Unpacked unpacked(input);
  const Tokenizer loaded = Tokenizer::load(unpacked.files(), input.size() % 8 == 0);
  std::string text = "The caf\u00e9's  film\n2024 \u4e2d\u0301\xff unbelievable ";
  for (Index id = std::max<Index>(loaded.size() - 8, 0); id < loaded.size(); ++id)  // often the added tokens
    text.append(loaded.token(static_cast<TokenId>(id))).append(id % 3, ' ');
  check(loaded, text, 1 + std::ssize(input) % 40, 11, true);
}

std::vector<std::string> tokenizer_seeds() {
  std::vector<std::string> seeds;
  for (const char* name : tokenizer_fixtures)
    seeds.push_back(pack(bundle_of(concat("text/", name), {"token", "vocab", "merges"})));
  return seeds;
}

/// A cut hides the tokens at the end of the last chunk that was read, so this looks at them all.
void check_chunks(const attend::text::Pipeline& pipeline, std::string_view text, std::size_t limit) {
  attend::text::TokenStream in_one(pipeline), in_chunks(pipeline);
  const Ids &whole = in_one.run(text, SIZE_MAX).ids, &start = in_chunks.run(text, limit).ids;
  require(start.size() <= whole.size() && std::equal(start.begin(), start.end(), whole.begin()),
          "where a chunk ends changes no token");
}

/// A tokenizer.json hides SentencePiece's table in base64, where few changes reach it. Here the input is the
/// table, and its start is the text too.
void check_table(std::string_view input) {
  namespace stages = attend::text;
  stages::Normalizers normalizers;
  normalizers.push_back(std::make_unique<stages::Precompiled>(input, "table"));
  const std::string text = concat("\x01\ufb01\x01 e\u0301\u2026\r\n\u00aa", input.substr(0, 64));
  stages::TracedText output;
  stages::NormalizerChain(normalizers, true).append(text, 0, true, output);
  require(stages::is_utf8(output.text) && output.origins.size() == output.text.size(),
          "a table gives traced UTF-8");
}

std::vector<std::string> table_seeds() {
  const Config root(File::open(fixture("text/unigram/tokenizer.json")));
  const Config step(root.section("normalizer").at("normalizers").front(), root.name());
  return {attend::text::read_base64(step, "precompiled_charsmap")};
}

/// The first three bytes choose the tokenizer, the length to cut to, and where a pair is split.
void encode_text(std::string_view input) {
  struct Loaded {
    Tokenizer tokenizer;
    attend::text::Pipeline pipeline;
  };
  static const std::vector<Loaded> tokenizers = [] {
    std::vector<Loaded> all;
    for (const char* name : tokenizer_fixtures) {
      const ModelFiles files(fixture("text") / name);
      all.push_back({Tokenizer::load(files), attend::text::load_pipeline(files)});
    }
    return all;
  }();
  if (input.size() < 3) return;
  const auto choice = [&](int i) { return static_cast<unsigned char>(input[i]); };
  const std::string_view text = input.substr(3);
  const Loaded& chosen = tokenizers[choice(0) % tokenizers.size()];
  try {
    check_chunks(chosen.pipeline, text, choice(1) % 48);
    check(chosen.tokenizer, text, 1 + choice(1), text.size() * choice(2) / 255, false);
  } catch (const Error& error) {
    require(false, error.what());  // every text can be encoded
  }
}

std::vector<std::string> text_seeds() {
  std::vector<std::string> seeds;
  for (const std::string& text : Config(File::open(fixture("text/texts.json"))).list<std::string>("texts")) {
    for (Index which = 0; which < std::ssize(tokenizer_fixtures); ++which)
      seeds.push_back(concat(static_cast<char>(which), "\x14\x60", text, text, text));
  }
  return seeds;
}

}  // namespace

const Target tokenizer{load_tokenizer, tokenizer_seeds};
const Target charsmap{check_table, table_seeds};
const Target text{encode_text, text_seeds};

}  // namespace attend::fuzz
