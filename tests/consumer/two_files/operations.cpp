// The public operations, against PyTorch's recorded answers and against their definitions in Eigen.
#include <attend/attend.hpp>

namespace {

using namespace attend;

void expect_close(const char* what, const auto& actual, const auto& expected) {
  const bool close = actual.rows() == expected.rows() && actual.cols() == expected.cols() &&
                     ((actual - expected).array().abs() < 1e-4F).all();
  if (!close) throw Error(what, " is wrong");
}

template <int Rank>
Tensor<float, Rank> stored(const Safetensors& file, const std::string& name, const Shape<Rank>& shape) {
  const std::string bytes = file.bytes(file.entries().at(name));
  Tensor<float, Rank> values(shape);
  if (bytes.size() != values.size() * sizeof(float)) throw Error(name, " is not ", shape_text(shape));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

void check_rope(const Safetensors& file) {
  const auto q = stored<4>(file, "q", {2, 4, 5, 6});
  const auto k = stored<4>(file, "k", {2, 2, 5, 6});
  const auto [q_rotated, k_rotated] =
      apply_rotary_pos_emb(q, k, stored<3>(file, "cos", {1, 5, 6}), stored<3>(file, "sin", {1, 5, 6}));
  expect_close("rotated q", q_rotated.matrix(), stored<4>(file, "q_rotated", q.shape()).matrix());
  expect_close("rotated k", k_rotated.matrix(), stored<4>(file, "k_rotated", k.shape()).matrix());
  expect_close("rotate_half", rotate_half(q).matrix(), stored<4>(file, "q_half", q.shape()).matrix());
  expect_close("repeat_kv", repeat_kv(k, 3).matrix(), stored<4>(file, "k_repeated", {2, 6, 5, 6}).matrix());
}

void check_rope_attention(const Checkpoint& weights, const Safetensors& cases) {
  const auto layer = RopeAttention<float>::load({.hidden_size = 48, .num_heads = 6, .kv_heads = 2}, weights);
  const auto x = stored<3>(cases, "x", {2, 9, 48});
  expect_close("RopeAttention", layer.forward(x, {.causal = true}).matrix(),
               stored<3>(cases, "causal", x.shape()).matrix());
}

void check_definitions() {
  const auto x = random_normal({19, 37}, {.seed = 1});
  const auto w = random_normal({23, 37}, {.seed = 2});
  const Eigen::ArrayXXf a = x.matrix();
  const Eigen::ArrayXXf centred = a.colwise() - a.rowwise().mean();
  const Eigen::MatrixXf product = x.matrix().lazyProduct(w.matrix().transpose());
  const auto normed = [](const Eigen::ArrayXXf& rows) -> Eigen::MatrixXf {
    return rows.colwise() / (rows.square().rowwise().mean() + 1e-5F).sqrt();
  };
  const auto shares = [](const Eigen::ArrayXXf& rows) -> Eigen::MatrixXf {
    return rows.exp().colwise() / rows.exp().rowwise().sum();
  };
  const auto exact_gelu = [](float v) { return v * std::erfc(-v / std::sqrt(2.0F)) / 2; };
  expect_close("linear", linear(x, w).matrix(), product);
  expect_close("matmul", matmul(x, transpose(w, 0, 1)).matrix(), product);
  expect_close("softmax", softmax(x, -1).matrix(), shares(a));
  expect_close("layer_norm", layer_norm(x).matrix(), normed(centred));
  expect_close("rms_norm", rms_norm(x).matrix(), normed(a));
  expect_close("gelu", gelu(x).matrix(), x.matrix().unaryExpr(exact_gelu));
  expect_close("attention", scaled_dot_product_attention(x, w, w).matrix(),
               shares(product / std::sqrt(37.0F)).lazyProduct(w.matrix()).eval());
}

}  // namespace

void check_operations(const std::filesystem::path& fixtures) {
  const auto open = [&](const char* name) { return File::open(fixtures / name); };
  check_rope(Safetensors(open("ops/rope.safetensors")));
  check_rope_attention(Checkpoint(open("rope_attention/weights.safetensors")),
                       Safetensors(open("rope_attention/cases.safetensors")));
  check_definitions();
}
