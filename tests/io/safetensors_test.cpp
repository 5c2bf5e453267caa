#include "attend/io/safetensors.hpp"

#include <random>

#include "io/safetensors_bytes.hpp"
#include "support/expect.hpp"

namespace attend::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

std::string header_entry(const std::string& name, const std::string& dtype, const std::string& shape,
                         const std::string& offsets) {
  return concat('"', name, R"(":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)", offsets,
                "}");
}

auto opening_bytes(const std::string& bytes) {
  return [bytes] { Safetensors(File::borrow("w.safetensors", bytes)); };
}

auto opening(const std::string& entries, std::size_t data_size) {
  return opening_bytes(safetensors_bytes("{" + entries + "}", std::string(data_size, 'x')));
}

TEST(Safetensors, ReadsAFileOfTheReferenceWriter) {
  const Safetensors file(File::open(fixture("models/bert/model.safetensors")));
  const Safetensors::Entry& entry = file.entries().at("bert.encoder.layer.1.intermediate.dense.weight");
  EXPECT_EQ(entry.dtype, "F32");
  EXPECT_THAT(entry.shape, ElementsAre(50, 24));
  EXPECT_EQ(entry.size, 50 * 24 * 4);
  EXPECT_THAT(file.metadata(), ElementsAre(Pair("format", "pt")));
}

TEST(Safetensors, AcceptsAllThatTheFormatAllows) {
  const std::string header = concat(
      " \n{", header_entry("a_last", "F4", "[2,3]", "[5,8]"), ",",
      header_entry("empty", "F32", "[0,7]", "[4,4]"), ",", header_entry("future", "Q3", "[9]", "[4,5]"), ",",
      header_entry("scalar", "F32", "[]", R"([0,4],"note":{"a":1})"), R"(,"__metadata__":null}  )");
  const std::string bytes = safetensors_bytes(header, "abcdefgh");
  const Safetensors file(File::borrow("w.safetensors", bytes));
  EXPECT_EQ(file.entries().size(), 4);
  EXPECT_EQ(file.bytes(file.entries().at("scalar")), "abcd");
  EXPECT_THAT(file.entries().at("scalar").shape, IsEmpty());
  EXPECT_EQ(file.bytes(file.entries().at("empty")), "");
  EXPECT_EQ(file.bytes(file.entries().at("future")), "e");
  EXPECT_EQ(file.bytes(file.entries().at("a_last")), "fgh");
  EXPECT_NO_THROW(opening("", 0)());
}

TEST(Safetensors, RefusesADamagedHeader) {
  EXPECT_THAT(opening_bytes(""), fails_with("w.safetensors", "only 0 bytes"));
  EXPECT_THAT(opening_bytes("1234567"), fails_with("only 7 bytes"));
  EXPECT_THAT(opening_bytes(bytes_of<std::uint64_t>({3}) + "{}"), fails_with("10 bytes", "header of 3"));
  EXPECT_THAT(opening_bytes(bytes_of<std::uint64_t>({UINT64_MAX}) + "{}"),
              fails_with("18446744073709551615"));
  EXPECT_THAT(opening_bytes("version https://git-lfs.github.com/spec/v1\n"), fails_with("git lfs pull"));
  EXPECT_THAT(opening_bytes(safetensors_bytes("[]", "")), fails_with("w.safetensors", "expected an object"));
  EXPECT_THAT(opening("\"a\"", 0), fails_with("w.safetensors", "not valid JSON"));
  EXPECT_THAT(opening(header_entry("\xff", "U8", "[1]", "[0,1]"), 1), fails_with("UTF-8"));
  EXPECT_THAT(opening(R"("__metadata__":{"step":1})", 0), fails_with("step", "not a string"));
  EXPECT_THAT(opening(R"("__metadata__":[])", 0), fails_with("__metadata__", "not an object"));
}

TEST(Safetensors, NamesAnotherFormat) {
  EXPECT_THAT(opening_bytes("PK\3\4 archive"),
              fails_with("w.safetensors is a PyTorch pickle", "save_pretrained"));
  EXPECT_THAT(opening_bytes("\x80\2 an old pickle"), fails_with("PyTorch pickle"));
  EXPECT_THAT(opening_bytes("GGUF and more"), fails_with("GGUF file"));
  EXPECT_THAT(opening_bytes("<!DOCTYPE html>"), fails_with("w.safetensors is a web page"));
}

TEST(Safetensors, BoundsTheRank) {
  const auto of_rank = [](std::size_t rank) {
    return opening(header_entry("a", "U8", shape_text(std::vector<Index>(rank, 1)), "[0,1]"), 1);
  };
  EXPECT_NO_THROW(of_rank(32)());
  EXPECT_THAT(of_rank(33), fails_with("33 sizes", "limit is 32"));
}

TEST(Safetensors, RefusesDuplicateKeys) {
  const std::string entry = header_entry("a", "U8", "[1]", "[0,1]");
  EXPECT_THAT(opening(entry + "," + entry, 1), fails_with("w.safetensors", "\"a\" twice"));
  EXPECT_THAT(opening(header_entry("a", "U8", R"([1],"shape":[1])", "[0,1]"), 1),
              fails_with("\"shape\" twice"));
}

TEST(Safetensors, RefusesADamagedEntry) {
  EXPECT_THAT(opening(R"("a":7)", 0), fails_with("a has no dtype"));
  EXPECT_THAT(opening(R"("a":{"dtype":4})", 0), fails_with("a has no dtype"));
  EXPECT_THAT(opening(R"("a":{"dtype":"U8","shape":[0]})", 0), fails_with("\"data_offsets\" of a"));
  for (const char* shape : {"[1.0]", "[-1]", "1", "[\"1\"]", "[9223372036854775808]"}) {
    EXPECT_THAT(opening(header_entry("a", "U8", shape, "[0,1]"), 1), fails_with("\"shape\" of a")) << shape;
  }
  for (const char* offsets : {"[1,0]", "[0]", "[0,1,1]"}) {
    EXPECT_THAT(opening(header_entry("a", "U8", "[1]", offsets), 1), fails_with("[begin, end]")) << offsets;
  }
  EXPECT_THAT(opening(header_entry("a", "F32", "[2]", "[0,4]"), 4), fails_with("4 bytes", "F32 [2]"));
  EXPECT_THAT(opening(header_entry("a", "F8_E4M3", "[2]", "[0,1]"), 1), fails_with("F8_E4M3 [2]"));
  EXPECT_THAT(opening(header_entry("a", "F4", "[3]", "[0,1]"), 1), fails_with("F4 [3]"));
  EXPECT_THAT(opening(header_entry("a", "F32", "[4294967296,4294967296]", "[0,0]"), 0),
              fails_with("too large"));
}

TEST(Safetensors, RefusesDataThatIsNotTiled) {
  const auto two = [](const char* offsets) {
    return header_entry("a", "U8", "[2]", "[0,2]") + "," + header_entry("b", "U8", "[2]", offsets);
  };
  EXPECT_NO_THROW(opening(two("[2,4]"), 4)());
  EXPECT_THAT(opening(two("[3,5]"), 5), fails_with("b begins at byte 3, expected 2"));
  EXPECT_THAT(opening(two("[1,3]"), 3), fails_with("b begins at byte 1, expected 2"));
  EXPECT_THAT(opening(two("[0,2]"), 2), fails_with("begins at byte 0, expected 2"));
  EXPECT_THAT(opening(two("[2,4]"), 5), fails_with("1 bytes follow"));
  EXPECT_THAT(opening(two("[2,4]"), 3),
              fails_with("b ends at byte 4 of 3", "cut short", "download or copy it again"));
  EXPECT_THAT(opening(two("[4294967298,4294967300]"), 4), fails_with("4294967300"));
}

TEST(Safetensors, AnyDamageIsAFileErrorOrLeavesTensorsInsideTheFile) {
  const std::string sound = safetensors_bytes(
      RawTensors{{"a", {"F32", {2, 3}, std::string(24, 'x')}}, {"b", {"F16", {5}, std::string(10, 'y')}}});
  for (std::size_t size = 0; size < sound.size(); ++size) {
    EXPECT_THROW(opening_bytes(sound.substr(0, size))(), FileError) << size;
  }
  std::mt19937 random(1);
  const std::string_view replacements = "0123456789-.,:[]{}\" e";
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = sound;
    const char replacement = replacements[random() % replacements.size()];
    bytes[random() % bytes.size()] = replacement;
    try {
      const Safetensors file(File::borrow("w.safetensors", bytes));
      for (const auto& [name, entry] : file.entries())
        EXPECT_LE(entry.offset + entry.size, file.file().size());
    } catch (const FileError& error) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr("w.safetensors"));
    }
  }
}

}  // namespace
}  // namespace attend::testing
