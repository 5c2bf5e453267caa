#include "attend/io/checkpoint.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "io/safetensors_bytes.hpp"
#include "support/expect.hpp"
#include "support/temp_dir.hpp"

namespace attend::testing {
namespace {

using ::testing::ElementsAre;

/// A checkpoint on a file that is already deleted.
Checkpoint checkpoint_of(const RawTensors& tensors) {
  return Checkpoint(File::open(TempDir().write("w.safetensors", safetensors_bytes(tensors))));
}

template <class T>
std::vector<T> values_of(const Parameter<T>& parameter) {
  const Tensor<T, 2> tensor = parameter.tensor();
  return {tensor.begin(), tensor.end()};
}

RawTensor raw_floats(std::vector<Index> shape, const std::vector<float>& values) {
  return {"F32", std::move(shape), bytes_of(values)};
}

TEST(Checkpoint, ReadsRowsOfAnyRankAfterTheCheckpointIsGone) {
  const RawTensors tensors = {{"scalar", raw_floats({}, {7})},
                              {"vector", raw_floats({3}, {1, 2, 3})},
                              {"cube", raw_floats({3, 1, 2}, {1, 2, 3, 4, 5, 6})}};
  const Parameter<> cube = checkpoint_of(tensors).parameter("cube", {3, 1, 2});
  EXPECT_THAT(cube.tensor().shape(), ElementsAre(3, 2));
  EXPECT_THAT(values_of(cube.slice_rows(1, 2)), ElementsAre(3, 4, 5, 6));

  const Checkpoint checkpoint = checkpoint_of(tensors);
  EXPECT_THAT(checkpoint.parameter("vector", {3}).tensor().shape(), ElementsAre(1, 3));
  EXPECT_THAT(values_of(checkpoint.parameter("scalar", {})), ElementsAre(7));
  EXPECT_THAT(checkpoint.shape("cube"), ElementsAre(3, 1, 2));
  EXPECT_TRUE(checkpoint.has("cube"));
  EXPECT_FALSE(checkpoint.has("sphere"));
}

template <class Narrow>
void expect_every_pattern_widens(const std::string& dtype) {
  std::vector<std::uint16_t> patterns(65536);
  std::iota(patterns.begin(), patterns.end(), 0);
  const Checkpoint checkpoint = checkpoint_of({{"a", {dtype, {256, 256}, bytes_of(patterns)}}});
  const std::vector<float> values = values_of(checkpoint.parameter("a", {256, 256}));
  for (const std::uint16_t pattern : patterns) {
    const auto expected = static_cast<float>(Eigen::numext::bit_cast<Narrow>(pattern));
    if (std::isnan(expected)) {
      ASSERT_TRUE(std::isnan(values[pattern])) << pattern;
    } else {
      ASSERT_EQ(std::bit_cast<std::uint32_t>(values[pattern]), std::bit_cast<std::uint32_t>(expected))
          << pattern;
    }
  }
  EXPECT_TRUE(bytes_of(values_of(checkpoint.parameter<Narrow>("a", {256, 256}))) == bytes_of(patterns));
}

TEST(Checkpoint, WidensEveryHalf) { expect_every_pattern_widens<half>("F16"); }
TEST(Checkpoint, WidensEveryBfloat16) { expect_every_pattern_widens<bfloat16>("BF16"); }

TEST(Checkpoint, NarrowsToTheNearestValue) {
  const Checkpoint checkpoint = checkpoint_of({{"a", {"F64", {2}, bytes_of<double>({0.1, -1.005})}}});
  EXPECT_THAT(values_of(checkpoint.parameter<double>("a", {2})), ElementsAre(0.1, -1.005));
  EXPECT_THAT(values_of(checkpoint.parameter("a", {2})), ElementsAre(0.1F, -1.005F));
  EXPECT_EQ(static_cast<float>(values_of(checkpoint.parameter<bfloat16>("a", {2}))[1]), -1.0078125F);
}

TEST(Checkpoint, GammaAndBetaOfALayerNormAreItsWeightAndBias) {
  const RawTensor one = raw_floats({1}, {1});
  const Checkpoint checkpoint = checkpoint_of(
      {{"x.LayerNorm.gamma", one}, {"x.LayerNorm.beta", raw_floats({1}, {2})}, {"y.gamma", one}});
  EXPECT_THAT(values_of(checkpoint.parameter("x.LayerNorm.weight", {1})), ElementsAre(1));
  EXPECT_THAT(values_of(checkpoint.parameter("x.LayerNorm.bias", {1})), ElementsAre(2));
  EXPECT_TRUE(checkpoint.has("y.gamma"));
  const RawTensors both = {{"LayerNorm.gamma", one}, {"LayerNorm.weight", one}};
  EXPECT_THAT([&] { checkpoint_of(both); }, fails_with("LayerNorm.weight twice"));
}

TEST(Checkpoint, ErrorsNameFileTensorAndShapes) {
  const Checkpoint checkpoint =
      checkpoint_of({{"a", raw_floats({1, 2}, {1, 2})}, {"ids", {"I64", {1}, bytes_of<std::int64_t>({5})}}});
  EXPECT_THAT([&] { checkpoint.parameter("b", {4}); }, fails_with("w.safetensors", "no tensor b", "[4]"));
  EXPECT_THAT([&] { checkpoint.shape("b"); }, fails_with("w.safetensors", "no tensor b"));
  EXPECT_THAT(([&] { checkpoint.parameter("a", {2, 1}); }),
              fails_with("w.safetensors: a ", "[1, 2]", "[2, 1]"));
  EXPECT_THAT([&] { checkpoint.parameter("a", {2}); }, fails_with("[1, 2]", "expected [2]"));
  EXPECT_THAT([&] { checkpoint.parameter("ids", {1}); }, fails_with("w.safetensors", "ids", "I64"));
}

/// A stored matrix [40, 700] with zeros where `is_zero` says, by a value's place in it.
template <class Stored>
Parameter<> weight_with_zeros(const std::function<bool(Index)>& is_zero,
                              const std::string& name = "a.weight") {
  std::vector<Stored> values(40 * 700);
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = Stored(is_zero(i) ? 0 : 0.25F);
  const RawTensor tensor{sizeof(Stored) == 2 ? "F16" : "F32", {40, 700}, bytes_of(values)};
  return checkpoint_of({{name, tensor}}).parameter(name, {40, 700});
}

template <class Stored>
void expect_holes_are_found() {
  const auto damaged = fails_with("w.safetensors is damaged", "a.weight", "zeros", "download");
  EXPECT_THAT([] { weight_with_zeros<Stored>([](Index) { return true; }); }, damaged);
  const std::pair<Index, Index> holes[] = {{27'990, 28'000}, {100, 28'000},    {0, 9'001},    {0, 27'900},
                                           {7'010, 7'530},   {11'199, 12'600}, {7'000, 9'999}};
  for (const auto& hole : holes) {
    const Parameter<> weight =
        weight_with_zeros<Stored>([&](Index i) { return i >= hole.first && i < hole.second; });
    std::vector<float> rows(16 * 700);
    const auto in_groups = [&] {
      for (Index first = 0; first < 40; first += 8) weight.read(first, 8, rows.data());
    };
    EXPECT_THAT(in_groups, damaged) << hole.first;
    EXPECT_THAT([&] { weight.read((hole.first + hole.second) / 2 / 700, 1, rows.data()); }, damaged)
        << hole.first;
  }
}

TEST(Checkpoint, RefusesZerosThatACutDownloadLeft) {
  expect_holes_are_found<float>();
  expect_holes_are_found<half>();
}

TEST(Checkpoint, TakesTheZerosOfPaddingAndPruning) {
  const std::function<bool(Index)> patterns[] = {
      [](Index i) { return i < 700; },
      [](Index i) { return i >= 2 * 700; },
      [](Index i) { return i / 700 % 8 < 4; },
      [](Index i) { return i % 700 >= 300; },
      [](Index i) { return i % 700 < 300 || i / 700 % 8 < 4; },
      [](Index i) { return (i / 700 / 4 + i % 700 / 32) % 3 == 0; },
      [](Index i) { return i * i % 1009 > 50; },
      [](Index i) { return i % 700 / 2 != i / 700; }};
  for (const auto& pattern : patterns) {
    const Parameter<> weight = weight_with_zeros<float>(pattern);
    EXPECT_NO_THROW(weight.tensor());
    EXPECT_NO_THROW(probe_table(weight));
  }
  for (const char* name : {"a.bias", "embeddings.token_type_embeddings.weight"})
    EXPECT_NO_THROW(weight_with_zeros<float>([](Index) { return true; }, name).tensor());
}

TEST(Checkpoint, ShardsHoldTheSameTensorsAsOneFile) {
  const Safetensors whole(File::open(fixture("models/distilbert/model.safetensors")));
  const Checkpoint sharded(fixture("models/distilbert-f16-sharded"));
  for (const auto& [name, entry] : whole.entries()) EXPECT_EQ(sharded.shape(name), entry.shape);

  std::vector<float> expected = values_of(Checkpoint(whole.file()).parameter("classifier.weight", {2, 24}));
  for (float& value : expected) value = static_cast<float>(half(value));
  EXPECT_EQ(values_of(sharded.parameter("classifier.weight", {2, 24})), expected);
}

TEST(Checkpoint, RefusesABadIndex) {
  const std::string shard = safetensors_bytes(RawTensors{{"a", raw_floats({1}, {1})}});
  const auto opening_index = [&](const Json& weight_map) {
    return [&shard, index = Json{{"weight_map", weight_map}}.dump()] {
      Checkpoint(
          ModelFiles::from_memory({{"model.safetensors.index.json", index}, {"1", shard}, {"2", shard}}));
    };
  };
  EXPECT_NO_THROW(opening_index({{"a", "1"}})());
  EXPECT_THAT(opening_index({{"a", "3"}}), fails_with("has no 3", "index.json lists", "every shard"));
  EXPECT_THAT(opening_index({{"a", "1"}, {"b", "2"}}), fails_with("index.json", "a twice"));
  EXPECT_THAT(opening_index({{"a", 1}}), fails_with("index.json", "weight_map"));
  for (const std::string& name : std::vector<std::string>{"../1", "/1", "x\\1", "..", "", {"1\0", 2}}) {
    EXPECT_THAT(opening_index({{"a", name}}), fails_with("index.json", "not a plain file name")) << name;
  }
}

TEST(Checkpoint, SaysWhatToDoWithoutSafetensors) {
  const TempDir folder;
  EXPECT_THAT([&] { Checkpoint{folder.path()}; }, fails_with(folder.path().string(), "no model.safetensors"));
  folder.write("adapter_model.safetensors", "");
  EXPECT_THAT([&] { Checkpoint{folder.path()}; }, fails_with("only an adapter", "merge_and_unload"));
  folder.write("tf_model.h5", "");
  EXPECT_THAT([&] { Checkpoint{folder.path()}; }, fails_with("only in tf_model.h5", "save_pretrained"));
  folder.write("pytorch_model.bin", "pickle");
  EXPECT_THAT([&] { Checkpoint{folder.path()}; }, fails_with("pytorch_model.bin", "save_pretrained"));
}

}  // namespace
}  // namespace attend::testing
