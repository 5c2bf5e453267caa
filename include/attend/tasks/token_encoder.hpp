#pragma once

#include <span>
#include <utility>
#include <vector>

#include "attend/models/encoder_model.hpp"

namespace attend::inline ATTEND_ISA {

/// Ids in, hidden states out, as Transformers' `AutoModel`, for a pipeline with its own tokenizer or head. It
/// needs only the config and the weights. Copies share the model, and it is safe to call from many threads.
class TokenEncoder {
 public:
  static TokenEncoder load(const ModelFiles& files, const LoadOptions& options = {}) {
    return TokenEncoder(EncoderModel::of_states(StoredEncoder(files), States::all_tokens, options));
  }

  /// The last layer's states, [batch, length, width], from tensors of integers, [batch, length]. Where the
  /// mask is 0 a token is not computed on, and its state is zeros. Without `types`, all are 0.
  Tensor<float, 3> hidden_states(const TensorLike auto& ids, const TensorLike auto& mask,
                                 const TensorLike auto& types) const {
    return run(integers(ids), integers(mask), integers(types));
  }
  Tensor<float, 3> hidden_states(const TensorLike auto& ids, const TensorLike auto& mask) const {
    return hidden_states(ids, mask, Integers(const_view(ids).shape()));
  }

  /// The softmax weights of one sequence, [layers, heads, queries, keys].
  Tensor<float, 4> attention_weights(std::span<const TokenId> ids,
                                     std::span<const TokenId> types = {}) const {
    check_length(std::ssize(ids));
    if (!types.empty() && types.size() != ids.size())
      throw ArgumentError("attention_weights: got ", types.size(), " types for ", ids.size(), " ids");
    return model_.attention_weights({ids, types});
  }

  const EncoderConfig& config() const { return model_.config(); }

 private:
  using Integers = Tensor<TokenId, 2>;

  /// The unmasked tokens of one row.
  struct Kept {
    Index row = 0;
    std::vector<Index> columns{};
    std::vector<TokenId> ids{}, types{}, positions{};
  };

  explicit TokenEncoder(EncoderModel model) : model_(std::move(model)) {}

  static Integers integers(const TensorLike auto& x) {
    static_assert(std::integral<ScalarOf<decltype(x)>>, "ids, masks and types are tensors of integers");
    const Tensor<Index, 2> wide(const_view(x));
    for (const Index value : wide) {
      if (!std::in_range<TokenId>(value))
        throw ArgumentError("hidden_states: ", value, " is too large for an id");
    }
    return Integers(wide.view());
  }

  void check_length(Index length) const {
    if (length > config().max_length())
      throw ArgumentError("TokenEncoder: got a length of ", length, ", expected at most ",
                          config().max_length());
  }

  Tensor<float, 3> run(const Integers& ids, const Integers& mask, const Integers& types) const {
    if (mask.shape() != ids.shape() || types.shape() != ids.shape()) {
      throw ArgumentError("hidden_states: got ids of ", shape_text(ids.shape()), ", a mask of ",
                          shape_text(mask.shape()), " and types of ", shape_text(types.shape()),
                          ", expected one shape");
    }
    const auto [batch, length] = ids.shape();
    check_length(length);
    std::vector<Kept> rows;
    std::vector<TokenId> positions(length);
    for (Index row = 0; row < batch; ++row) {
      config().number_tokens({ids[row].data(), positions.size()}, positions.data());  // the mask has no say
      Kept kept{row};
      for (Index i = 0; i < length; ++i) {
        if (mask(row, i) == 0) continue;
        kept.columns.push_back(i);
        kept.ids.push_back(ids(row, i));
        kept.types.push_back(types(row, i));
        kept.positions.push_back(positions[i]);
      }
      if (!kept.ids.empty()) rows.push_back(std::move(kept));
    }
    Tensor<float, 3> states(batch, length, config().width);
    model_.run(
        std::ssize(rows),
        [&](Index s) { return TokenSequence{rows[s].ids, rows[s].types, rows[s].positions}; },
        [&](Index s, EncoderModel::Rows found) {
          for (Index i = 0; i < found.shape(0); ++i)
            attend::copy(found[i], states[rows[s].row][rows[s].columns[i]]);
        });
    return states;
  }

  EncoderModel model_;
};

}  // namespace attend::inline ATTEND_ISA
