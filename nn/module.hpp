// A module is a function with named parameters. Derive from Module, add parameters and children in
// the constructor, and write a forward method of whatever signature suits.
#pragma once

#include "../tensor/random.hpp"
#include "../tensor/safetensors.hpp"
#include "unfilled.hpp"

namespace clearhead {

// Decides how optimizers treat a parameter: gains never decay, and Muon takes hidden matrices only.
enum class Role : std::uint8_t { hidden, embedding, gain };

struct RowSlice {
  std::string name;
  int64_t rows;
};

struct Parameter {
  // The role follows from the rank: a matrix is hidden, and anything smaller is a gain.
  Parameter(Tensor tensor, std::string full_name = "");

  // Views of `like`, which has this parameter's shape: one for each slice, or else the whole.
  NamedTensors parts_of(const Tensor& like) const;

  std::string name;
  Tensor value;
  Role role;
  // Q, K and V are one matrix, so that one matmul makes all three. Initialisation, checkpoints and
  // Muon see its slices, as matrices of their own.
  std::vector<RowSlice> slices;
  // For a watched member: what it holds now. That is nothing once its module is gone.
  std::function<std::optional<Tensor>()> member = {};
};

using Parameters = std::vector<Parameter>;

class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;  // a copy would share its parameters with the original
  Module& operator=(const Module&) = delete;
  Module(Module&& other) noexcept { *this = std::move(other); }
  Module& operator=(Module&& other) noexcept;
  virtual ~Module();

  // Children's parameters are named "child.parameter". A tied one is listed once.
  const Parameters& parameters() const;
  int64_t parameter_count() const;

  // Views of the weights and of their gradients, slice by slice, for saving and inspecting.
  NamedTensors weights() const;
  NamedTensors gradients() const;
  // Copies into the existing parameters. Changes nothing unless every name and shape matches.
  void load_weights(const NamedTensors& weights) const;

  // What a module remembers without learning it.
  const NamedTensors& buffers() const { return buffers_; }

  // Move a module before making its optimizer. Its gradients are dropped.
  void to(Device device) const;
  void to(DType dtype) const;
  void zero_grad() const;

  // Each returns a handle that stays valid wherever the module moves.
  Tensor add_parameter(const std::string& name, const Tensor& initial,
                       std::optional<Role> role = {});
  Tensor add_buffer(const std::string& name, const Tensor& initial);
  // A matrix of stacked slices from N(0, deviation²). A slice's values depend only on the key and
  // its name, so models that differ elsewhere still start with the same values here.
  Tensor add_matrix(const std::vector<RowSlice>& slices, int64_t columns, double deviation,
                    RandomKey key, Role role = Role::hidden);
  // Zeros to add to such a matrix's outputs, with "_bias" after each name. Undefined unless
  // `wanted`.
  Tensor add_bias(std::vector<RowSlice> slices, bool wanted);
  // Takes in the parameters and buffers that the child has now. An empty name adds no prefix.
  void add_module(const std::string& name, const Module& child);

  // For a parameter in a public member: after `layer.weight = w`, parameters() has w, here and in
  // every module that holds this one.
  template <class Derived>
  void watch_member(const std::string& name, Tensor Derived::*member) {
    watch(name, [member](const Module& module) -> std::optional<Tensor> {
      const auto* derived = dynamic_cast<const Derived*>(&module);
      return derived != nullptr ? std::optional(derived->*member) : std::nullopt;
    });
  }

 private:
  struct Watched {
    std::string name;
    std::function<std::optional<Tensor>()> member;
    Tensor listed;
  };

  void watch(const std::string& name,
             const std::function<std::optional<Tensor>(const Module&)>& member_of);
  Tensor add_sliced(const Tensor& value, const std::vector<RowSlice>& slices, Role role);
  void insert(Parameter parameter);
  void convert(const std::function<Tensor(const Tensor&)>& conversion) const;

  mutable Parameters parameters_;
  NamedTensors buffers_;
  mutable std::vector<Watched> watched_;
  std::vector<std::shared_ptr<const Module*>> addresses_;  // which follow this module when it moves
};

// Copies each source into the destination of its name. Changes nothing unless all match. A
// destination whose name has this in it may have no source, as in an older file, and is then
// zeroed.
inline constexpr std::string_view optional_mark = "optional.";
void copy_by_name(const NamedTensors& destinations, const NamedTensors& sources);

}  // namespace clearhead
