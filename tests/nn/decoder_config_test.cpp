#include "attend/nn/decoder_config.hpp"

#include "support/expect.hpp"

namespace attend::testing {
namespace {

RopeOptions rope_of_llama_with(std::string_view settings) {
  Json json = Config(File::open(fixture("models/llama/config.json"))).json();
  json.update(parse_json(settings, "settings"));
  return DecoderConfig(Config(json, "config.json")).attention.rope;
}

TEST(DecoderConfig, TheInnerThetaAndTheOuterOriginalLengthWin) {
  const RopeOptions rope = rope_of_llama_with(R"({"rope_theta": 5, "original_max_position_embeddings": 8,
    "rope_scaling": {"type": "yarn", "factor": 2, "rope_theta": 7, "original_max_position_embeddings": 16}})");
  EXPECT_EQ(rope.theta, 7);
  EXPECT_EQ(rope.scaling.original_max_position_embeddings, 8);
}

TEST(DecoderConfig, RefusesNumbersThatWouldSpoilEveryOutput) {
  EXPECT_THAT([] { rope_of_llama_with(R"({"rope_parameters": {"rope_theta": NaN}})"); },
              fails_with("rope_theta", "NaN"));
  EXPECT_THAT([] { rope_of_llama_with(R"({"rms_norm_eps": 1e300})"); }, fails_with("rms_norm_eps"));
  EXPECT_THAT([] { rope_of_llama_with(R"({"rope_scaling": "linear"})"); },
              fails_with("rope_scaling", "an object"));
}

}  // namespace
}  // namespace attend::testing
