#include "attend/io/json.hpp"

#include "support/expect.hpp"

namespace attend::testing {
namespace {

auto parsing(const std::string& text) {
  return [text] { parse_json(text, "c.json"); };
}

Config config_of(std::string_view text) { return Config(File::borrow("c.json", text)); }

TEST(Json, ReadsEscapesAndSurrogatePairs) {
  EXPECT_EQ(config_of(R"({"a":"\u00e9\ud83d\ude00"})").get<std::string>("a"), "\u00e9\U0001f600");
}

TEST(Json, RefusesWhatIsNotOneObject) {
  for (const char* text :
       {"", "{", "{} {}", R"({"a":1,})", R"({"a":"\ud83d"})", R"({"a":1e999})", "{\"a\\"}) {
    EXPECT_THAT(parsing(text), fails_with("c.json is not valid JSON")) << text;
  }
  EXPECT_THAT(parsing("[1]"), fails_with("c.json", "array", "expected an object"));
}

TEST(Json, BoundsDepthButNotBracketsInStrings) {
  const auto nested = [](int depth) {
    return R"({"a":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  EXPECT_NO_THROW(parsing(nested(max_json_depth))());
  EXPECT_THAT(parsing(nested(max_json_depth + 1)), fails_with("c.json", "deeper than 64"));
  EXPECT_THAT(parsing(nested(1'000'000)), fails_with("deeper than 64"));
  EXPECT_NO_THROW(parsing(R"({"a\\":"\")" + std::string(100, '[') + R"("})")());
}

TEST(Json, BoundsSize) {
  const std::string text(max_json_bytes + 1, ' ');
  EXPECT_THAT([&] { parse_json(text, "c.json"); }, fails_with("c.json", "100000001", "limit"));
}

TEST(Json, BoundsOneStringAndOneGap) {
  const auto too_long = fails_with("c.json", "over 10000000 bytes");
  EXPECT_THAT(parsing("{\"a\":" + std::string(max_json_stretch, '\n') + "1}"), too_long);
  const std::string half(max_json_stretch / 2, 'x');
  EXPECT_THAT(parsing("{\"a\":\"" + half + "\\\"" + half + "\"}"), too_long);
  EXPECT_EQ(config_of("{\"a\":\"" + half + "\",\"b\":\"" + half + "\"}").json().size(), 2);
}

TEST(Json, BoundsTheNumberOfValues) {
  std::string list = "[0";
  for (Index i = 2; i < max_json_values; ++i) list += ",0";
  EXPECT_EQ(std::ssize(parse_json(list + "]", "c.json", Json::value_t::array)), max_json_values - 1);
  EXPECT_THAT(parsing(list + ",0]"), fails_with("c.json has more than 500000 values"));
}

TEST(Json, AMessageHasThePlaceAndTheWayOutButNotTheFile) {
  const auto parse = parsing("{\n\"a\":\"" + std::string(100'000, 'x'));
  EXPECT_THAT(parse, fails_with("c.json", "line 2", "download or copy it again"));
  EXPECT_THAT(parse,
              ::testing::ThrowsMessage<Error>(::testing::Not(::testing::HasSubstr(std::string(300, 'x')))));
}

TEST(Config, ReadsWhatWindowsAndPythonWrite) {
  const Config config = config_of(
      "\uFEFF{\r\n\"a\": -1,\r\n\"NaN\": \"\\\"Infinity\", \"b\": [0.0, Infinity, -Infinity], \"c\": "
      "NaN}\r\n");
  EXPECT_EQ(config.get<int>("a"), -1);
  EXPECT_EQ(config.get<std::string>("NaN"), "\"Infinity");
  EXPECT_EQ(config.at("b").dump(), R"([0.0,{"__float__":"Infinity"},{"__float__":"-Infinity"}])");
  EXPECT_THAT([&] { config.get("c", 0.1); }, fails_with("\"c\"", "NaN", "a finite number"));
}

TEST(Config, AnIntegerIsNeverRoundedOrWrapped) {
  EXPECT_EQ(config_of(R"({"id":[-2147483648,2147483647]})").list<int>("id"),
            (std::vector{INT32_MIN, INT32_MAX}));
  EXPECT_EQ(config_of(R"({"id":2})").list<int>("id"), std::vector{2});
  for (const char* value : {"1.5", "1e300", "2147483648", "-2147483649", "4294967297", "true"}) {
    const Config config = config_of(concat(R"({"id":)", value, "}"));
    EXPECT_THAT([&] { config.get<int>("id"); }, fails_with("\"id\"", "whole number")) << value;
    EXPECT_THAT([&] { config.list<int>("id"); }, fails_with("\"id\"", "whole number")) << value;
  }
}

TEST(Config, NullCountsAsAbsent) {
  const Config config = config_of(R"({"dropout":0.1,"theta":100000,"none":null})");
  EXPECT_EQ(config.get<double>("dropout", 0.5), 0.1);
  EXPECT_EQ(config.get<double>("theta"), 1e5);
  EXPECT_FALSE(config.has("none"));
  EXPECT_EQ(config.get("none", 3), 3);
  EXPECT_EQ(config.get("absent", 4), 4);
  EXPECT_THAT([&] { config.get<int>("none"); }, fails_with("c.json has no \"none\""));
}

TEST(Config, AWrongTypeIsAnErrorEvenWithAFallback) {
  const Config config = config_of(R"({"flag":"yes"})");
  EXPECT_THAT([&] { config.get("flag", false); },
              fails_with("c.json", "\"flag\" is \"yes\"", "true or false"));
}

TEST(Config, ASizeIsAPositiveWholeNumber) {
  EXPECT_EQ(config_of(R"({"dim":768})").size("dim"), 768);
  for (const char* value : {"0", "-1", "1.5", "\"8\"", "true", "16777217", "18446744073709551615"}) {
    const Config config = config_of(concat(R"({"dim":)", value, "}"));
    EXPECT_THAT([&] { config.size("dim"); }, fails_with("c.json", "\"dim\"", value));
  }
}

}  // namespace
}  // namespace attend::testing
