// Runs the ONNX node cases that tests/oracle/export_onnx_cases.py wrote to $ATTEND_ONNX_CASES.
#include <cstdlib>
#include <iostream>
#include <limits>
#include <map>
#include <set>

#include "support.hpp"

namespace attend::testing {
namespace {

/// One case. It notes what is read, so that an input, output or attribute cannot be passed over.
class OnnxCase {
 public:
  explicit OnnxCase(const std::filesystem::path& path) : file_(File::open(path)) {
    for (const auto& [name, entry] : file_.entries()) unread.insert(name);
    for (const auto& [name, value] : file_.metadata()) unread.insert(name);
    unread.erase("op_type");
  }

  std::set<std::string> unread;

  const std::string& op_type() const { return file_.metadata().at("op_type"); }
  bool has(const std::string& name) const { return file_.entries().contains(name); }
  const auto& entry(const std::string& name) const { return file_.entries().at(name); }

  double attribute(const std::string& name, double fallback = 0) {
    unread.erase(name);
    return file_.metadata().contains(name) ? std::stod(file_.metadata().at(name)) : fallback;
  }

  template <class T, int Rank = 4>
  Tensor<T, Rank> tensor(const std::string& name) {
    unread.erase(name);
    return stored_tensor<T, Rank>(file_, name);
  }

  /// [batch, heads, length, size], from that or from [batch, length, heads * size].
  template <class T>
  Tensor<T, 4> heads(const std::string& name, const char* count) {
    const auto x = tensor<T>(name);
    const auto heads = static_cast<Index>(attribute(count));
    return entry(name).shape.size() == 4
               ? x
               : transpose(reshape_view(x, {x.shape(1), x.shape(2), heads, -1}), 1, 2);
  }

 private:
  Safetensors file_;
};

/// The cases' own tolerance for half. Float is held to a tighter one than theirs, a relative 1e-3.
template <class T>
constexpr double onnx_tolerance = std::same_as<T, half> ? 1e-3 : 2e-6;

/// `a` and then `b` along one axis.
template <class T>
Tensor<T, 4> joined(const Tensor<T, 4>& a, const Tensor<T, 4>& b, int axis) {
  Shape<4> shape = a.shape();
  shape[axis] += b.shape(axis);
  Tensor<T, 4> both(shape);
  copy(a.view(), both.view().slice(axis, 0, a.shape(axis)));
  copy(b.view(), both.view().slice(axis, a.shape(axis), b.shape(axis)));
  return both;
}

/// The fused kernel shows only its weights. Masked scores are compared through their softmax, and earlier
/// ones with `matmul`.
void check_onnx_scores(OnnxCase& c, const Tensor<float, 4>& q, const Tensor<float, 4>& k,
                       const Tensor<float, 4>& weights) {
  const auto expected = c.tensor<float>("qk_matmul_output");
  const double mode = c.attribute("qk_matmul_output_mode");
  if (mode >= 2) {
    EXPECT_TRUE(agrees(weights, mode == 2 ? softmax(expected) : expected, onnx_tolerance<float>));
    return;
  }
  auto scores = matmul(q, transpose(repeat_kv(k, q.shape(1) / k.shape(1))));
  const double cap = mode == 1 ? c.attribute("softcap") : 0;
  for (float& score : scores) {
    const double scaled = score * c.attribute("scale", 1 / std::sqrt(static_cast<double>(q.shape(3))));
    score = static_cast<float>(cap > 0 ? cap * std::tanh(scaled / cap) : scaled);
  }
  EXPECT_TRUE(agrees(scores, expected, onnx_tolerance<float>));
}

template <class T>
void check_onnx_attention(OnnxCase& c) {
  const auto q = c.heads<T>("Q", "q_num_heads");
  auto k = c.heads<T>("K", "kv_num_heads");
  auto v = c.heads<T>("V", "kv_num_heads");
  AttentionOptions options{
      .causal = c.attribute("is_causal") != 0, .query_offset = 0, .soft_cap = c.attribute("softcap")};
  if (const double scale = c.attribute("scale"); scale != 0) options.scale = scale;
  if (c.has("past_key")) {
    options.query_offset = c.entry("past_key").shape[2];
    k = joined(c.tensor<T>("past_key"), k, 2);
    v = joined(c.tensor<T>("past_value"), v, 2);
    EXPECT_TRUE(agrees(k, c.tensor<T>("present_key")));
    EXPECT_TRUE(agrees(v, c.tensor<T>("present_value")));
  }
  if (c.has("nonpad_kv_seqlen")) {
    const auto lengths = c.tensor<std::int64_t, 1>("nonpad_kv_seqlen");
    options.key_lengths = std::vector<Index>(lengths.begin(), lengths.end());
  }

  Tensor<bool, 4> keep;
  Tensor<T, 4> additive;
  if (c.has("attn_mask") && c.entry("attn_mask").dtype == "BOOL") {
    options.keep_mask = keep = c.tensor<bool>("attn_mask");
  } else if (c.has("attn_mask")) {  // ONNX hides the keys past the end of a short mask
    additive = c.tensor<T>("attn_mask");
    Tensor<T, 4> rest(additive.shape(0), additive.shape(1), additive.shape(2),
                      k.shape(2) - additive.shape(3));
    std::fill(rest.begin(), rest.end(), T(-std::numeric_limits<float>::infinity()));
    options.additive_mask = additive = joined(additive, rest, 3);
  }

  Tensor<float, 4> weights(q.shape(0), q.shape(1), q.shape(2), k.shape(2));
  if (c.has("qk_matmul_output")) options.weights = weights;
  EXPECT_TRUE(agrees(scaled_dot_product_attention(q, k, v, options), c.heads<T>("Y", "q_num_heads"),
                     onnx_tolerance<T>));
  if (options.weights) check_onnx_scores(c, Tensor<float, 4>(q.view()), Tensor<float, 4>(k.view()), weights);
}

void check_onnx_rotary_embedding(OnnxCase& c) {
  const auto table = [&](const char* name) {
    auto cache = c.tensor<float, 3>(name);
    return c.has("position_ids") ? embedding(c.tensor<std::int64_t, 2>("position_ids"), cache[0]) : cache;
  };
  const RotaryOptions options{.rotary_size = static_cast<Index>(c.attribute("rotary_embedding_dim")),
                              .interleaved = c.attribute("interleaved") != 0,
                              .half_width = true};
  EXPECT_TRUE(
      agrees(apply_rope(c.heads<float>("X", "num_heads"), table("cos_cache"), table("sin_cache"), options),
             c.heads<float>("Y", "num_heads"), onnx_tolerance<float>));
}

TEST(Onnx, NodeCasesPass) {
  const char* folder = std::getenv("ATTEND_ONNX_CASES");
  if (folder == nullptr)
    GTEST_SKIP() << "set ATTEND_ONNX_CASES to the output of tests/oracle/export_onnx_cases.py";
  std::map<std::string, int> counts;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    SCOPED_TRACE(file.path().stem().string());
    OnnxCase c(file.path());
    ++counts[c.op_type()];
    if (c.op_type() == "RotaryEmbedding") {
      check_onnx_rotary_embedding(c);
    } else if (c.entry("Q").dtype == "F16") {
      check_onnx_attention<half>(c);
    } else {
      check_onnx_attention<float>(c);
    }
    EXPECT_THAT(c.unread, ::testing::IsEmpty());
  }
  EXPECT_EQ(counts["Attention"], 64);
  EXPECT_EQ(counts["RotaryEmbedding"], 8);
  std::cout
      << "Ran " << counts["Attention"] << " Attention and " << counts["RotaryEmbedding"]
      << " RotaryEmbedding cases.\n"
      << "Not run: the _expanded twins, which repeat the same data.\n"
      << "Not outputs of attend's attention: present_key and present_value, which this test joins, and "
         "qk_matmul_output in modes 0 and 1 (checked with matmul) and 2 (checked through its softmax).\n";
}

}  // namespace
}  // namespace attend::testing
