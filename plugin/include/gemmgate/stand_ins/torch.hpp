// Stands in for PyTorch's headers under `gemmgate build --torch`, so that glue can call an
// extension's own launcher. A tensor is a view of device memory, and has no arithmetic.
#pragma once

#include <algorithm>
#include <gemmgate/stand_ins/pybind11.hpp>
#include <gemmgate/stand_ins/torch_streams.hpp>
#include <numeric>

// NOLINTBEGIN(readability-identifier-naming): the names are PyTorch's.
namespace c10 {

using std::int64_t;
using std::nullopt;
using std::optional;

struct IntArrayRef : std::vector<int64_t> {
  IntArrayRef() = default;
  IntArrayRef(std::initializer_list<int64_t> values) : vector(values) {}
  IntArrayRef(std::vector<int64_t> values) : vector(std::move(values)) {}
  IntArrayRef(int64_t value) : vector{value} {}
  std::vector<int64_t> vec() const { return *this; }
  friend std::ostream& operator<<(std::ostream& out, const IntArrayRef& values) {
    out << "[";
    for (std::size_t i = 0; i < values.size(); ++i) out << (i == 0 ? "" : ", ") << values[i];
    return out << "]";
  }
};

/// The product of the sizes before `axis`, and of those from it on.
inline int64_t size_to_dim_(int axis, const IntArrayRef& sizes) {
  return std::accumulate(sizes.begin(), sizes.begin() + axis, int64_t{1}, std::multiplies<>());
}
inline int64_t size_from_dim_(int axis, const IntArrayRef& sizes) {
  return std::accumulate(sizes.begin() + axis, sizes.end(), int64_t{1}, std::multiplies<>());
}

class TensorOptions {
 public:
  TensorOptions(ScalarType type = kFloat) : type_(type) {}
  TensorOptions(Device) {}
  TensorOptions(DeviceType) {}
  ScalarType dtype() const { return type_; }
  static TensorOptions dtype(ScalarType type) { return type; }
  TensorOptions device(Device, int = 0) const { return *this; }
  TensorOptions requires_grad(bool) const { return *this; }

 private:
  ScalarType type_ = kFloat;
};
inline TensorOptions dtype(ScalarType type) { return type; }

class Tensor {
 public:
  Tensor() = default;
  /// Without strides, it is dense.
  Tensor(std::shared_ptr<void> memory, ScalarType type, IntArrayRef sizes, IntArrayRef strides = {})
      : memory_(std::move(memory)),
        type_(type),
        sizes_(std::move(sizes)),
        strides_(strides.empty() ? dense_strides() : std::move(strides)),
        defined_(true) {
    TORCH_CHECK(strides_.size() == sizes_.size(), "Sizes are ", sizes_, " and strides ", strides_);
  }

  bool defined() const { return defined_; }
  int64_t dim() const { return static_cast<int64_t>(sizes_.size()); }
  const IntArrayRef& sizes() const { return sizes_; }
  const IntArrayRef& strides() const { return strides_; }
  int64_t size(int64_t axis) const { return sizes_[place(axis)]; }
  int64_t stride(int64_t axis) const { return strides_[place(axis)]; }
  int64_t numel() const {
    return std::accumulate(sizes_.begin(), sizes_.end(), int64_t{defined_}, std::multiplies<>());
  }

  ScalarType scalar_type() const { return type_; }
  ScalarType dtype() const { return type_; }
  TensorOptions options() const { return type_; }
  int64_t element_size() const { return static_cast<int64_t>(elementSize(type_)); }
  std::size_t itemsize() const { return elementSize(type_); }
  std::size_t nbytes() const { return numel() * itemsize(); }

  static Device device() { return {}; }
  static Device type() { return {}; }  // The old spelling is x.type().is_cuda().
  static DeviceIndex get_device() { return 0; }
  static DeviceIndex get_device_index() { return 0; }
  static bool is_cuda() { return true; }

  template <class Element = void>
  Element* data_ptr() const {
    if constexpr (!std::is_void_v<Element>) {
      constexpr ScalarType kWanted = CppTypeToScalarType<std::remove_const_t<Element>>::value;
      TORCH_CHECK(type_ == kWanted, "The tensor holds ", type_, ", and not ", kWanted);
    }
    return static_cast<Element*>(memory_.get());
  }
  template <class Element = void>
  Element* mutable_data_ptr() const {
    return data_ptr<Element>();
  }
  template <class Element = void>
  const Element* const_data_ptr() const {
    return data_ptr<Element>();
  }

  bool is_contiguous() const {
    const IntArrayRef dense = dense_strides();
    for (int64_t axis = 0; axis < dim(); ++axis) {
      if (size(axis) != 1 && stride(axis) != dense[axis]) return numel() == 0;
    }
    return true;
  }
  Tensor contiguous() const {
    TORCH_CHECK(is_contiguous(), "gemmgate's stand-in for PyTorch cannot copy a strided tensor");
    return *this;
  }
  Tensor transpose(int64_t first, int64_t second) const {
    Tensor result = *this;
    std::swap(result.sizes_[place(first)], result.sizes_[place(second)]);
    std::swap(result.strides_[place(first)], result.strides_[place(second)]);
    return result;
  }
  Tensor t() const { return transpose(0, -1); }
  /// One size may be -1.
  Tensor view(IntArrayRef sizes) const {
    const int64_t product =
        std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
    if (product < 0) std::replace(sizes.begin(), sizes.end(), int64_t{-1}, numel() / -product);
    Tensor result(contiguous().memory_, type_, sizes);
    TORCH_CHECK(result.numel() == numel(), "A tensor of ", sizes_, " has no view of ", sizes);
    return result;
  }
  /// The same bytes as another type, which changes the last size.
  Tensor view(ScalarType type) const {
    IntArrayRef sizes = sizes_;
    sizes[place(-1)] = size(-1) * element_size() / static_cast<int64_t>(elementSize(type));
    Tensor result(contiguous().memory_, type, sizes);
    TORCH_CHECK(result.nbytes() == nbytes(), "A tensor of ", sizes_, " has no view as ", type);
    return result;
  }
  Tensor flatten() const { return view(-1); }
  Tensor reshape(IntArrayRef sizes) const { return view(std::move(sizes)); }

  Tensor new_empty(const IntArrayRef& sizes, optional<TensorOptions> options = nullopt) const;
  Tensor new_zeros(const IntArrayRef& sizes, optional<TensorOptions> options = nullopt) const {
    return new_empty(sizes, options).zero_();
  }
  Tensor clone() const { return new_empty(sizes_).copy_(*this); }

  const Tensor& zero_() const {
    C10_HIP_CHECK(hipMemsetAsync(contiguous().data_ptr(), 0, nbytes(), hip::current_stream));
    return *this;
  }
  /// From a tensor of the same type and sizes.
  const Tensor& copy_(const Tensor& from) const {
    TORCH_CHECK(from.type_ == type_ && from.sizes_ == sizes_,
                "gemmgate's stand-in for PyTorch cannot convert ", from.type_, from.sizes_, " to ",
                type_, sizes_);
    C10_HIP_CHECK(hipMemcpyAsync(contiguous().data_ptr(), from.contiguous().data_ptr(), nbytes(),
                                 hipMemcpyDeviceToDevice, hip::current_stream));
    return *this;
  }

 private:
  std::size_t place(int64_t axis) const {
    TORCH_CHECK(-dim() <= axis && axis < dim(), "A tensor of ", sizes_, " has no axis ", axis);
    return axis < 0 ? axis + dim() : axis;
  }
  IntArrayRef dense_strides() const {
    std::vector<int64_t> strides(sizes_.size(), 1);
    for (int64_t axis = dim() - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * std::max<int64_t>(sizes_[axis], 1);
    return strides;
  }

  std::shared_ptr<void> memory_;
  ScalarType type_ = kFloat;
  IntArrayRef sizes_, strides_;
  bool defined_ = false;
};

inline Device device_of(const Tensor&) { return {}; }

inline Tensor from_blob(const void* data, IntArrayRef sizes, IntArrayRef strides,
                        TensorOptions options) {
  return {{std::shared_ptr<void>(), const_cast<void*>(data)},
          options.dtype(),
          std::move(sizes),
          std::move(strides)};
}
inline Tensor from_blob(const void* data, IntArrayRef sizes, TensorOptions options) {
  return from_blob(data, std::move(sizes), {}, options);
}

/// As with PyTorch's allocator, the memory is taken and given back in the order of the stream.
inline Tensor empty(const IntArrayRef& sizes, TensorOptions options = {}) {
  hipStream_t stream = hip::current_stream;
  void* data = nullptr;
  if (const std::size_t bytes = from_blob(data, sizes, options).nbytes(); bytes != 0)
    C10_HIP_CHECK(hipMallocAsync(&data, bytes, stream));
  const auto release = [stream](void* memory) {
    if (memory != nullptr) (void)hipFreeAsync(memory, stream);
  };
  return {{data, release}, options.dtype(), sizes};
}
inline Tensor Tensor::new_empty(const IntArrayRef& sizes, optional<TensorOptions> options) const {
  return empty(sizes, options.value_or(type_));
}
inline Tensor zeros(const IntArrayRef& sizes, TensorOptions options = {}) {
  return empty(sizes, options).zero_();
}
/// PyTorch would keep the order of a transposed tensor.
inline Tensor empty_like(const Tensor& other) {
  return empty(other.contiguous().sizes(), other.options());
}
inline Tensor zeros_like(const Tensor& other) { return empty_like(other).zero_(); }

}  // namespace c10

namespace at {
using namespace c10;
}  // namespace at

namespace torch {
using namespace c10;

namespace headeronly {
using namespace c10;
}  // namespace headeronly

namespace stable {
using namespace c10;
namespace accelerator {
using c10::DeviceGuard;
}  // namespace accelerator

inline Tensor empty(const IntArrayRef& sizes, optional<ScalarType> type = nullopt,
                    std::nullopt_t /*layout*/ = nullopt, optional<Device> = nullopt) {
  return c10::empty(sizes, type.value_or(kFloat));
}
inline Tensor new_empty(const Tensor& like, const IntArrayRef& sizes,
                        optional<ScalarType> type = nullopt) {
  return like.new_empty(sizes, type.value_or(like.dtype()));
}
inline Tensor new_zeros(const Tensor& like, const IntArrayRef& sizes,
                        optional<ScalarType> type = nullopt) {
  return new_empty(like, sizes, type).zero_();
}
}  // namespace stable

struct NoGradGuard {};

template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}

/// What TORCH_LIBRARY hands to the code that registers operators, which never runs.
struct Library {
  template <class... Values>
  Library& def(const Values&...) {
    return *this;
  }
  template <class... Values>
  Library& impl(const Values&...) {
    return *this;
  }
};

}  // namespace torch
// NOLINTEND(readability-identifier-naming)

namespace py = pybind11;

#define TORCH_LIBRARY(name, variable) GEMMGATE_BINDINGS(::torch::Library, variable)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(name, key, variable) TORCH_LIBRARY(name, variable)
#define STABLE_TORCH_LIBRARY TORCH_LIBRARY
#define STABLE_TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define STABLE_TORCH_LIBRARY_IMPL TORCH_LIBRARY_IMPL
#define TORCH_BOX(function) function
#define TORCH_FN(function) function
