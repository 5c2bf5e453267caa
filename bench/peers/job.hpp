#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "attend/io/json.hpp"
#include "attend/runtime/executor.hpp"

namespace peers {

using Texts = std::span<const std::string_view>;

/// Something to time. `output` gives the last call's result, for comparing with other engines'.
struct Job {
  std::function<void(Texts)> call;
  std::function<std::vector<float>()> output;
};

/// A job that keeps what `call` returns, and turns it into numbers with `flatten` when asked.
template <class Call, class Flatten>
Job make_job(const Call& call, Flatten flatten) {
  const auto result = std::make_shared<decltype(call(Texts()))>();
  return {[=](Texts texts) {
            *result = {};  // as the peers do, so that a call can use the last one's memory again
            *result = call(texts);
          },
          [=] { return flatten(*result); }};
}

/// The job that `settings` name, if it is of this kind.
std::optional<Job> model_job(const attend::Config& settings,
                             const std::shared_ptr<attend::Executor>& executor);
std::optional<Job> operation_job(const attend::Config& settings,
                                 const std::shared_ptr<attend::Executor>& executor);

}  // namespace peers
