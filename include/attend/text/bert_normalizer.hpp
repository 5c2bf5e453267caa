#pragma once

#include <cstring>
#include <string_view>
#include <utility>

#include "attend/text/bytes.hpp"
#include "attend/text/unicode_form.hpp"

namespace attend::inline ATTEND_ISA::text {

/// The steps of BERT's normalizer, in their order. With none, text is only made valid UTF-8.
struct BertNormalizerOptions {
  bool clean = false;
  bool space_han = false;
  bool strip_accents = false;
  bool lowercase = false;
};

/// Does all its steps in one pass.
class BertNormalizer final : public Normalizer {
 public:
  explicit BertNormalizer(const BertNormalizerOptions& options) : options_(options) {}

  void apply(std::string_view text, Rewriter& output) const override {
    MarkRun marks;
    for (std::size_t at = 0; at < text.size();) {
      if (const std::size_t printable = bytes::count_printable(text.substr(at)); printable > 0) {
        end_marks(marks, output);
        char* const copy = output.keep(at, printable);
        if (options_.lowercase) lower_ascii(copy, copy + printable);
        at += printable;
      } else {
        const Character character = character_at(text, at);
        add_character(character.code, at, marks, output);
        at += character.size;
      }
    }
    end_marks(marks, output);
  }

  bool can_cut(char32_t, char32_t after) const override {
    return !options_.strip_accents || (starts_afresh(after) && !(unicode::flags(after) & unicode::removed));
  }

 private:
  static void lower_ascii(char* at, const char* end) {
    for (; end - at >= 8; at += 8) {
      std::uint64_t block = bytes::load(at);
      block |= (bytes::within(block, 'A', 'Z') & bytes::high_bits) >> 2;
      std::memcpy(at, &block, sizeof block);
    }
    for (; at < end; ++at) *at |= *at >= 'A' && *at <= 'Z' ? 0x20 : 0;
  }

  void add_character(char32_t code, std::size_t at, MarkRun& marks, Rewriter& output) const {
    const std::uint32_t flags = unicode::flags(code);
    if (options_.clean && (flags & unicode::removed)) return;
    output.read(at);
    bool first = true;
    const auto add_space = [&] {
      end_marks(marks, output);
      output.write(' ', std::exchange(first, false));
    };
    if (options_.clean && (flags & unicode::space)) return add_space();
    const bool spaced = options_.space_han && (flags & unicode::han);
    if (spaced) add_space();
    if (options_.strip_accents) {
      unicode::decompose(code, [&](char32_t part) {
        strip(part, part == code ? flags : unicode::flags(part), std::exchange(first, false), marks, output);
      });
    } else {
      write(code, first, output);
    }
    if (spaced) add_space();
  }

  void strip(char32_t code, std::uint32_t flags, bool taken, MarkRun& marks, Rewriter& output) const {
    if (flags & unicode::combining) {
      // An accent is about to go, and its place in the order matters only to the origins of the other marks.
      if (!(flags & unicode::accent) || output.traces()) marks.add(code, taken);
      return;
    }
    end_marks(marks, output);
    flags& unicode::accent ? output.drop(taken) : write(code, taken, output);
  }

  void end_marks(MarkRun& marks, Rewriter& output) const {
    marks.flush([&](const Part& mark) {
      const bool accent = (unicode::flags(mark.code) & unicode::accent) != 0;
      accent ? output.drop(mark.taken) : write(mark.code, mark.taken, output);
    });
  }

  void write(char32_t code, std::size_t taken, Rewriter& output) const {
    const unicode::Mapping* lower = options_.lowercase ? unicode::find(unicode::lowercases, code) : nullptr;
    output.write(lower ? lower->first : code, taken);
    if (lower && lower->second != 0) output.write(lower->second, 0);
  }

  BertNormalizerOptions options_;
};

}  // namespace attend::inline ATTEND_ISA::text
