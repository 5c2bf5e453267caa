#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "attend/core/tensor.hpp"

namespace attend::inline ATTEND_ISA {

/// A matrix on the host that a device may keep a copy of. Values cross only when one side asks for what the
/// other has changed, so a view is current until the device next works.
template <class T>
class Mirrored {
 public:
  Mirrored() = default;
  explicit Mirrored(Tensor<T, 2> values) : host_(std::move(values)) {}

  const Shape<2>& shape() const { return host_.shape(); }
  Index size() const { return host_.size(); }

  TensorView<const T, 2> read() const {
    if (!mirror_) return host_;
    const std::lock_guard lock(mirror_->mutex);
    if (mirror_->newer == Side::device) mirror_->download(host_.data()), mirror_->newer = Side::neither;
    return host_;
  }

  TensorView<T, 2> edit() {
    read();
    if (mirror_) mirror_->newer = Side::host;
    return host_;
  }

  // For a back end.

  /// Null if there is no copy.
  T* device() const { return mirror_ ? mirror_->data : nullptr; }

  /// Takes `data` as its copy, in place of any other. `download` reads that memory, and keeps it alive.
  void attach(T* data, std::function<void(T* host)> download) {
    read();
    mirror_.reset(new Mirror{data, std::move(download)});
  }

  /// Calls `upload(device, host)` if the copy is out of date.
  void refresh(const auto& upload) {
    if (mirror_->newer == Side::host) upload(mirror_->data, host_.data()), mirror_->newer = Side::neither;
  }

  void changed_on_device() { mirror_->newer = Side::device; }

 private:
  enum class Side : std::uint8_t { neither, host, device };

  struct Mirror {
    T* data;
    std::function<void(T*)> download;
    Side newer = Side::host;
    std::mutex mutex{};  // many threads may read
  };

  mutable Tensor<T, 2> host_;
  std::unique_ptr<Mirror> mirror_;
};

}  // namespace attend::inline ATTEND_ISA
